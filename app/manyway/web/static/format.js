// Figures and specs in words.

export const count = (value) => value.toLocaleString("en");
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (value) => (value == null ? "–" : `${(100 * value).toFixed(1)}%`);
export const decimal = (value) => (value == null ? "–" : value.toFixed(3));
export const seconds = (value) => (value < 1 ? `${(1000 * value).toFixed(1)} ms` : `${value.toFixed(1)} s`);
export const cell = (value) => (value == null ? "" : typeof value === "object" ? JSON.stringify(value) : String(value));
export const modelName = (model) => (model.name ? `${model.name}@${model.version}` : model.id);

const SETTINGS = ["C", "gamma", "landmarks", "learning_rate", "leaves", "l2", "column_share", "rounds"];
const short = (value) => (Number.isInteger(value) ? value : Number(value.toPrecision(3)));

/** A blend's members, each with its weight in words. Other strategies have none. */
export const members = (strategy) =>
  (strategy.members ?? []).map((member, index) => [strategyName(member), decimal(strategy.weights?.[index])]);

export function strategyName(strategy) {
  if (strategy.members) return `blend of ${plural(strategy.members.length, "member")}`;
  const learner = strategy.learner ?? strategy;
  const numbers = SETTINGS.filter((name) => typeof learner[name] === "number");
  const parts = [strategy.type, strategy.encoder, strategy.learner?.type, learner.kernel];
  const settings = numbers.map((name) => `${name.replace("_", " ")} ${short(learner[name])}`);
  return [...parts.filter(Boolean), ...settings].join(" · ");
}
