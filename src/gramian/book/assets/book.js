// Theme, progress, search and questions. Loaded before the page is painted, to set the theme.
"use strict";

const memory = {
  read: () => JSON.parse(localStorage.getItem("gramian-book") ?? "{}"),
  write(changes) {
    localStorage.setItem("gramian-book", JSON.stringify({ ...this.read(), ...changes }));
  },
};

// A script, unlike a fetch, also loads in a page that was opened from disk.
function loadScript(src) {
  return new Promise((onload, onerror) =>
    document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror })));
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function setUpTheme() {
  document.getElementById("theme").onclick = () => {
    const { dataset } = document.documentElement;
    const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    dataset.theme = dark ? "light" : "dark";
    memory.write({ theme: dataset.theme });
  };
}

function showProgress() {
  const { done = [], last } = memory.read();
  for (const link of document.querySelectorAll("[data-number]"))
    link.classList.toggle("done", done.includes(link.dataset.number));
  const resume = document.getElementById("resume");
  const link = document.querySelector(`main [data-number="${Number(last)}"]`);
  if (!resume || !link) return;
  Object.assign(resume, { href: link.href, textContent: `Continue: ${link.lastChild.textContent}` });
  const total = document.querySelectorAll("main [data-number]").length;
  document.getElementById("progress").textContent = `${done.length} of ${total} finished`;
}

function setUpQuestion(question) {
  const answer = question.querySelector("details");
  answer.ontoggle = () => {
    memory.write({ done: [...new Set([...(memory.read().done ?? []), document.body.dataset.module])] });
    showProgress();
  };
  for (const option of question.querySelectorAll(".option"))
    option.onclick = () => {
      const right = option.dataset.right === "1";
      option.classList.add(right ? "right" : "wrong");
      question.querySelector(".verdict").textContent = right ? "Right." : "Not quite. Try another.";
      answer.open ||= right;
    };
}

function search(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const hits = window.bookText.map((page) => {
    const [title, text] = [page.title.toLowerCase(), page.text.toLowerCase()];
    const counts = words.map((word) => 20 * title.includes(word) + text.split(word).length - 1);
    return { ...page, score: Math.min(...counts), at: Math.max(0, text.indexOf(words[0])) };
  });
  return hits.filter((hit) => hit.score).sort((a, b) => b.score - a.score).map((hit) => {
    const from = hit.text.lastIndexOf(" ", hit.at - 40) + 1;
    const excerpt = element("small", {}, `${from ? "…" : ""}${hit.text.slice(from, from + 130)}…`);
    return element("a", { href: hit.url }, hit.title, excerpt);
  });
}

function setUpSearch() {
  const dialog = document.querySelector("dialog");
  const [input, results] = [dialog.querySelector("input"), document.getElementById("results")];
  let loaded;
  const open = () => {
    loaded ??= loadScript("search.js");
    dialog.showModal();
    dialog.querySelector("[aria-current]")?.scrollIntoView({ block: "center" });
  };
  document.getElementById("browse").onclick = open;
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || dialog.open) return;
    event.preventDefault();
    open();
  });
  dialog.onclick = ({ target }) => void (target.matches("dialog, button") && dialog.close());
  dialog.onsubmit = (event) => {
    event.preventDefault();
    results.querySelector("a")?.click();
  };
  input.oninput = async () => {
    await loaded;
    const query = input.value.trim();
    const found = query ? search(query) : [];
    dialog.querySelector("nav").hidden = Boolean(query);
    results.replaceChildren(...(query && !found.length ? ["No module mentions that."] : found));
  };
}

addEventListener("DOMContentLoaded", () => {
  setUpTheme();
  setUpSearch();
  document.querySelectorAll(".question").forEach(setUpQuestion);
  if (document.body.dataset.module) memory.write({ last: document.body.dataset.module });
});
addEventListener("pageshow", showProgress);
document.documentElement.dataset.theme = memory.read().theme ?? "";
