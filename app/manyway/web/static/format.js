// Figures and specs in words.

export const count = (value) => value.toLocaleString("en");
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (value) => (value == null ? "–" : `${(100 * value).toFixed(1)}%`);
export const decimal = (value) => (value == null ? "–" : value.toFixed(3));
export const seconds = (value) => (value < 1 ? `${(1000 * value).toFixed(1)} ms` : `${value.toFixed(1)} s`);
export const cell = (value) => (value == null ? "" : typeof value === "object" ? JSON.stringify(value) : String(value));
export const modelName = (model) => (model.name ? `${model.name}@${model.version}` : model.id);

export function strategyName(strategy) {
  const learner = strategy.learner ?? strategy;
  const numbers = ["C", "gamma"].filter((name) => typeof learner[name] === "number");
  const parts = [strategy.type, strategy.encoder, strategy.learner?.type, learner.kernel];
  const settings = numbers.map((name) => `${name} ${Number(learner[name].toPrecision(3))}`);
  return [...parts.filter(Boolean), ...settings].join(" · ");
}
