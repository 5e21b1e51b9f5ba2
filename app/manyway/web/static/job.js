// Follows a job, and opens its model when it succeeds.

import { call, get } from "./api.js";
import { fill, h } from "./dom.js";
import { button, card, failure } from "./widgets.js";

const POLL_SECONDS = 0.3;

const isActive = (job) => job.status === "queued" || job.status === "running";

export async function jobPage(id) {
  const address = location.hash;
  let job = await get(`/jobs/${id}`);
  const progress = h("progress", { "aria-label": "Progress" });
  const status = h("p", { role: "status" });
  const trouble = h("div");
  const complain = (error) => fill(trouble, failure(error));
  const cancel = button("Cancel", () => call({ path: `/jobs/${id}/cancel`, method: "POST" }).catch(complain));
  const actions = h("div", { class: "actions" }, cancel);

  async function follow() {
    while (isActive(job) && location.hash === address) {
      progress.value = job.progress;
      const text = job.status === "queued" ? "Waiting for a worker…" : `${Math.floor(100 * job.progress)}% done`;
      if (status.textContent !== text) status.textContent = text;
      job = await get(`/jobs/${id}?wait=${POLL_SECONDS}`);
    }
    if (location.hash !== address) return;
    if (job.status === "succeeded") return location.replace(`#/models/${job.model_id}`);
    progress.remove();
    status.textContent = job.status === "cancelled" ? "Training was cancelled." : "Training failed.";
    if (job.status === "failed") complain(new Error(job.error.detail));
    fill(actions, h("a", { href: "#/" }, "Back to the settings"));
  }

  follow().catch((error) => complain(new Error(`${error.message} Reload this page to follow the job again.`)));
  return card(`Training ${job.name ?? job.model_id}`, "The job goes on if you leave this page.",
    progress, status, trouble, actions);
}
