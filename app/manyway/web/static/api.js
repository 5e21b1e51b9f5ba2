// Sends requests. One is {path, method, json, file, accept}, which curl.js also reads.

import { askForKey, storedKey } from "./key.js";

export const address = (path) => new URL(`..${path}`, import.meta.url).href;

export async function send(request) {
  const { path, json, file, accept, method = json || file ? "POST" : "GET" } = request;
  const headers = { Accept: accept ?? "application/json" };
  let body;
  if (storedKey()) headers.Authorization = `Bearer ${storedKey()}`;
  if (json) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(json);
  } else if (file) {
    body = new FormData();
    body.append("file", file);
  }
  const reply = await fetch(address(path), { method, headers, body }).catch(() => {
    throw new Error("The server does not answer. Check that it is running, and try again.");
  });
  if (reply.ok) return reply;
  const problem = await reply.json().catch(() => ({}));
  const needsKey = reply.status === 401 || problem.code === "predict_only";
  if (needsKey && (await askForKey())) return send(request);
  throw new Error(problem.detail ?? `The server answered ${reply.status}.`);
}

// An integer label may have more digits than a JavaScript number holds.
const keepDigits = (_, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source) ? context.source : value;

export const call = async (request) => JSON.parse(await (await send(request)).text(), keepDigits);
export const get = (path) => call({ path });
