import { call, events } from "./api.js";
import { byId, element } from "./dom.js";
import { duration } from "./format.js";

let endpoint = null;
let messages = [];
/** Of the answer that is under way. */
let stopper = null;

function addTurn(className, ...children) {
  const turn = element("p", `turn ${className}`, ...children);
  byId("turns").append(turn);
  return turn;
}

function setStopper(next) {
  stopper = next;
  byId("send").hidden = next !== null;
  byId("stop").hidden = next === null;
}

/** Streams the answer into `text` and `reasoning`, and returns a line about it. */
async function answer(text, reasoning) {
  const began = performance.now();
  const body = JSON.stringify({ model: endpoint, messages, stream: true });
  const response = await call("chat", { method: "POST", body, signal: stopper.signal });
  const facts = [response.headers.get("x-troupe-replica")];
  facts.push(`first token after ${duration((performance.now() - began) / 1000)}`);
  for await (const event of events(response)) {
    if (event.error) {
      throw new Error(event.error.message);
    }
    const { delta, finish_reason: ending } = event.choices[0] ?? {};
    reasoning.append(delta?.reasoning_content ?? "");
    text.append(delta?.content ?? "");
    if (ending && ending !== "stop") {
      facts.push(`ended by ${ending}`);
    }
    byId("turns").scrollTop = byId("turns").scrollHeight;
  }
  return facts.join(", ");
}

async function send(submission) {
  submission.preventDefault();
  if (stopper !== null) {
    return;
  }
  const conversation = messages;
  const content = byId("message").value;
  byId("message").value = "";
  conversation.push({ role: "user", content });
  addTurn("user", content);
  const text = element("span", "answer");
  const reasoning = element("small", "");
  const turn = addTurn("assistant", reasoning, text);
  setStopper(new AbortController());
  try {
    turn.append(element("small", "", await answer(text, reasoning)));
  } catch (error) {
    turn.append(element("small", "bad", error.name === "AbortError" ? "Stopped." : error.message));
  }
  if (text.textContent) {
    conversation.push({ role: "assistant", content: text.textContent });
  } else {
    conversation.pop();
  }
  setStopper(null);
  byId("turns").scrollTop = byId("turns").scrollHeight;
}

function clear() {
  stopper?.abort();
  messages = [];
  byId("turns").replaceChildren();
}

/** A conversation ends with its endpoint. */
export function chatWith(name) {
  if (name !== endpoint) {
    endpoint = name;
    byId("chat-endpoint").textContent = name === null ? "" : `with ${name}`;
    clear();
  }
}

byId("chat").addEventListener("submit", send);
byId("stop").addEventListener("click", () => stopper?.abort());
byId("clear").addEventListener("click", clear);
byId("message").addEventListener("keydown", (press) => {
  if (press.key === "Enter" && !press.shiftKey && !press.isComposing) {
    press.preventDefault();
    byId("chat").requestSubmit();
  }
});
