// The API reference, drawn from the OpenAPI document.

import { get } from "./api.js";
import { h } from "./dom.js";
import { card, hint, show, table } from "./widgets.js";

const LIMITS = { minimum: "≥", exclusiveMinimum: ">", maximum: "≤", exclusiveMaximum: "<", default: "default" };

const prose = (text = "") => text.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));
const joined = (parts) => parts.map((part, index) => [index > 0 && " | ", part]);
const required = (name, isRequired) => [h("code", { class: "unbroken" }, name), isRequired && h("span", { class: "tag" }, "required")];

function type(schema = {}) {
  const name = schema.$ref?.split("/").pop();
  if (name) return h("a", { href: `#${name}` }, name);
  const choices = schema.anyOf ?? schema.oneOf;
  const values = "const" in schema ? [schema.const] : schema.enum;
  const limits = Object.entries(LIMITS).filter(([key]) => schema[key] != null)
    .map(([key, word]) => `${word} ${JSON.stringify(schema[key])}`);
  let base = schema.type ?? "any";
  if (choices) base = joined(choices.map(type));
  else if (values) base = joined(values.map((value) => JSON.stringify(value)));
  else if (schema.items) base = ["[", type(schema.items), ", …]"];
  else if (schema.prefixItems) base = ["[", schema.prefixItems.map((item, index) => [index > 0 && ", ", type(item)]), "]"];
  else if (schema.properties) base = `{${Object.keys(schema.properties).join(", ")}}`;
  else if (typeof schema.additionalProperties === "object") base = ["{name: ", type(schema.additionalProperties), "}"];
  return [base, limits.length > 0 && ` (${limits.join(", ")})`];
}

function examples(holder) {
  const named = Object.entries(holder.examples ?? {}).map(([name, each]) =>
    (Array.isArray(holder.examples) ? { value: each } : { summary: `Example: ${name}`, ...each }));
  return [...named, ...("example" in holder ? [{ value: holder.example }] : [])].map(({ summary, value }) =>
    h("details", {}, h("summary", {}, summary ?? "Example"),
      h("pre", { class: "sample" }, typeof value === "string" ? value : JSON.stringify(value, null, 2))));
}

const bodies = (content = {}) =>
  Object.entries(content).map(([media, body]) => h("div", {}, h("code", {}, media), " ", type(body.schema), examples(body)));

function operation(path, method, { summary, description, parameters, requestBody, responses }) {
  return h("details", { class: "entry" },
    h("summary", {}, h("span", { class: `tag method ${method}` }, method.toUpperCase()), h("code", {}, path), hint(summary)),
    description && h("p", {}, prose(description)),
    parameters && table(["Parameter", "In", "Type", "Meaning"], parameters.map((each) =>
      [required(each.name, each.required), each.in, type(each.schema), prose(each.description)])),
    requestBody && [h("h3", {}, "Request"), bodies(requestBody.content)],
    h("h3", {}, "Replies"),
    table(["Status", "Meaning", "Body"], Object.entries(responses).map(([status, reply]) =>
      [status, prose(reply.description), bodies(reply.content)])));
}

function definition([name, schema]) {
  const fields = Object.entries(schema.properties ?? {}).map(([key, each]) =>
    [required(key, schema.required?.includes(key)), type(each), prose(each.description)]);
  return h("details", { class: "entry", id: name }, h("summary", {}, h("code", {}, name)),
    schema.description && h("p", {}, prose(schema.description)),
    fields.length > 0 ? table(["Field", "Type", "Meaning"], fields) : type(schema),
    examples(schema));
}

async function page() {
  const { info, paths, components } = await get("/openapi.json");
  const groups = {};
  for (const [path, methods] of Object.entries(paths)) {
    for (const [method, each] of Object.entries(methods)) {
      (groups[each.tags?.[0] ?? "other"] ??= []).push(operation(path, method, each));
    }
  }
  return [
    h("div", {}, h("h1", {}, `${info.title} API ${info.version}`),
      hint(info.summary, " ", h("a", { href: "openapi.json" }, "openapi.json"))),
    Object.entries(groups).map(([tag, entries]) => card(tag[0].toUpperCase() + tag.slice(1), null, entries)),
    card("Schemas", null, Object.entries(components.schemas).map(definition)),
  ];
}

function reveal() {
  const entry = document.getElementById(location.hash.slice(1));
  if (!entry) return;
  entry.open = true;
  entry.scrollIntoView();
}

addEventListener("hashchange", reveal);
await show(document.querySelector("main"), "Loading…", page);
reveal();
