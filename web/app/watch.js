// Following a run until it is over, through restarts of the server.
import { Refusal, call, pause, viewSignal } from "./api.js";
import { actions, button, make, show } from "./dom.js";
import { may } from "./sign-in.js";
import { counted, sidesWords } from "./words.js";

/** The server sends something every 15 seconds, so a longer silence means that the connection is dead. */
const MAX_SILENCE = 40_000;

/**
 * EventSource cannot send a token, so the stream is read by hand.
 * @param {string} id
 * @returns {AsyncGenerator<Job>}
 */
async function* changes(id) {
  const silence = new AbortController();
  const restartTimer = () => setTimeout(() => silence.abort(), MAX_SILENCE);
  let [timer, pending] = [restartTimer(), ""];
  const { body } = await call(`diffs/${id}/events`, "GET", undefined, silence.signal);
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let part = await reader?.read(); part?.value; part = await reader?.read()) {
    clearTimeout(timer);
    timer = restartTimer();
    const lines = (pending + part.value).split("\n");
    pending = lines.pop() ?? "";
    yield* lines.filter((line) => line.startsWith("data:")).map((line) => JSON.parse(line.slice(5)));
  }
}

/** @type {(job: Job) => string} */
const progressWords = ({ progress }) =>
  progress ? `${progress.phase || "Starting"}${progress.rows_read ? `: ${counted(progress.rows_read, "row")} read` : ""}` : "Waiting for its turn";

/**
 * Returns when the run is over.
 * @type {(job: Job) => Promise<void>}
 */
export async function watch(job) {
  const [signal, bar, doing] = [viewSignal(), make("progress"), make("p", { role: "status" }, progressWords(job))];
  show(sidesWords(job.spec), bar, doing, actions(may("run") && button("Cancel", () => call(`diffs/${job.id}/cancel`, "POST"))));
  for (let wait = 500; ; wait = Math.min(wait * 2, 5000)) {
    try {
      for await (const now of changes(job.id)) {
        if (now.finished) return;
        [bar.hidden, doing.textContent, wait] = [false, progressWords(now), 500];
      }
    } catch (error) {
      if (error instanceof Refusal && error.status >= 400 && error.status < 429) throw error;
    }
    signal.throwIfAborted();
    [bar.hidden, doing.textContent] = [true, "The connection to the server was lost. Trying again…"];
    await pause(wait, signal);
  }
}
