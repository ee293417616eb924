// Forwards the reader's input to a figure's Python function, and shows what comes back.
"use strict";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

// Make `old` look like `fresh`, keeping its nodes so that a held or focused handle survives.
function patch(old, fresh) {
  const wanted = [...fresh.childNodes];
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
  wanted.forEach((node, i) => {
    const current = old.childNodes[i];
    if (!current) return old.append(node);
    if (current.isEqualNode(node)) return;
    if (!node.attributes || current.nodeName !== node.nodeName || node.nodeName === "math")
      return current.replaceWith(node);
    for (const { name } of [...current.attributes]) if (!node.hasAttribute(name)) current.removeAttribute(name);
    for (const { name, value } of node.attributes)
      if (current.getAttribute(name) !== value) current.setAttribute(name, value);
    patch(current, node);
  });
}

async function request(url) {
  const response = await fetch(url).catch(() => {
    throw new Error("The book is no longer running. Start it again with: gramian learn");
  });
  if (!response.ok) throw new Error(`This position could not be drawn. ${await response.text()}`);
  return response;
}

class Stage {
  constructor(root, fetchFrame) {
    Object.assign(this, { root, fetchFrame, setup: JSON.parse(root.dataset.setup) });
    this.drawing = root.querySelector(".drawing");
    this.form = root.querySelector("form");
    this.restart();
    this.form.oninput = ({ target }) => this.typed(target);
    this.form.onchange = ({ target }) => {
      if (target.type === "number") target.value = this.entry(target);
    };
    this.form.onsubmit = (event) => event.preventDefault();
    this.form.onreset = () => (this.restart(), void this.redraw());
    this.drawing.onpointerdown = (event) => this.grab(event);
    this.drawing.onclick = (event) => this.clicked(event);
    this.drawing.ondblclick = ({ target }) => this.remove(target);
    this.drawing.onkeydown = (event) => this.pressed(event);
    this.clock = Object.keys(this.setup).find((name) => this.setup[name].seconds);
    if (this.clock) this.loop();
  }

  restart() {
    const starts = Object.entries(this.setup).map(([name, { start }]) => [name, structuredClone(start)]);
    this.state = Object.fromEntries(starts);
  }

  // One request is in flight at a time, and the next carries the latest state.
  async redraw() {
    this.stale = true;
    if (this.root.ariaBusy === "true") return;
    this.root.ariaBusy = "true";
    const trouble = this.root.querySelector(".trouble");
    while (this.stale) {
      this.stale = false;
      try {
        const frame = await this.fetchFrame(this.state, this.clock);
        patch(this.drawing, element("div", { innerHTML: frame.html }));
        for (const output of this.root.querySelectorAll("[data-shows]"))
          patch(output, element("span", { innerHTML: frame.shown[output.dataset.shows] }));
        trouble.textContent = "";
      } catch (error) {
        trouble.textContent = error.message;
        if (this.clock) this.play(false);
      }
    }
    this.root.ariaBusy = "false";
    this.root.dispatchEvent(new Event("drawn"));
  }

  entry(input) {
    return Math.min(input.max, Math.max(input.min, Number(input.value)));
  }

  typed(input) {
    const { name, type, dataset } = input;
    if (type === "number") this.state[name][dataset.row][dataset.column] = this.entry(input);
    else this.state[name] = { range: input.valueAsNumber, checkbox: input.checked, radio: input.value }[type];
    if (name === this.clock) this.play(false);
    this.redraw();
  }

  move(handle, point) {
    const { name, row } = handle.dataset;
    if (row === undefined) this.state[name] = point;
    else if (row < this.state[name].length) this.state[name][row] = point;
    this.redraw();
  }

  view(plot) {
    return plot.dataset.view.split(" ").map(Number);
  }

  pointer(plot, x, y) {
    const [box, [left, right, bottom, top]] = [plot.getBoundingClientRect(), this.view(plot)];
    return [left + ((right - left) * (x - box.left)) / box.width, top - ((top - bottom) * (y - box.top)) / box.height];
  }

  grab({ target: handle, pointerId, clientX, clientY }) {
    if (!handle.matches(".handle")) return;
    this.touched = handle.dataset.name;
    const box = handle.getBoundingClientRect();
    const [dx, dy] = [box.x + box.width / 2 - clientX, box.y + box.height / 2 - clientY];
    handle.setPointerCapture(pointerId);
    handle.onpointermove = (event) =>
      this.move(handle, this.pointer(handle.closest(".plot"), event.clientX + dx, event.clientY + dy));
    handle.onlostpointercapture = () => (handle.onpointermove = null);
  }

  // A click on empty space adds to the set of points that was touched last.
  clicked({ target, clientX, clientY }) {
    const plot = target.closest(".plot");
    if (!plot?.dataset.sets || target.matches(".handle")) return;
    const sets = plot.dataset.sets.split(" ");
    this.add(sets.includes(this.touched) ? this.touched : sets[0], this.pointer(plot, clientX, clientY));
  }

  add(name, point) {
    if (!(this.state[name].length < this.setup[name].most)) return;
    this.state[name].push(point);
    this.redraw();
  }

  remove({ dataset: { name, row } }) {
    if (row === undefined || this.state[name].length <= this.setup[name].fewest) return;
    this.state[name].splice(row, 1);
    this.redraw();
  }

  pressed(event) {
    const { target: handle, key } = event;
    if (!handle.matches(".handle")) return;
    const { name, row, at } = handle.dataset;
    const [left, right, bottom, top] = this.view(handle.closest(".plot"));
    const strides = [right - left, top - bottom].map((span) => (this.setup[name].step || span / 50) * (event.shiftKey ? 5 : 1));
    // While a frame is on its way the handle lags, so count from the state.
    const asked = row === undefined ? this.state[name] : this.state[name][row];
    const from = (this.root.ariaBusy === "true" && asked) || at.split(" ").map(Number);
    const towards = (direction) => from.map((value, i) => value + direction[i] * strides[i]);
    if (key in ARROWS) this.move(handle, towards(ARROWS[key]));
    else if (key === "+") this.add(name, towards([2, 2]));
    else if (key === "Delete" || key === "Backspace") this.remove(handle);
    else return;
    event.preventDefault();
  }

  play(playing) {
    this.playing = playing;
    this.root.querySelector(".play").textContent = playing ? "Pause" : "Play";
  }

  loop() {
    let [visible, before] = [false, performance.now()];
    new IntersectionObserver((seen) => (visible = seen.at(-1).isIntersecting)).observe(this.root);
    this.root.querySelector(".play").onclick = () => this.play(!this.playing);
    this.play(!matchMedia("(prefers-reduced-motion: reduce)").matches);
    const tick = (now) => {
      requestAnimationFrame(tick);
      const seconds = (now - before) / 1000;
      if (seconds < 0.03) return;
      before = now;
      if (!this.playing || !visible) return;
      const t = (this.state[this.clock] + Math.min(seconds, 0.2) / this.setup[this.clock].seconds) % 1;
      this.form.elements[this.clock].value = this.state[this.clock] = t;
      this.redraw();
    };
    requestAnimationFrame(tick);
  }
}

async function start(figure) {
  const { address } = figure.dataset;
  const waiting = figure.querySelector(".waiting");
  if (waiting) {
    try {
      waiting.outerHTML = await (await request(address)).text();
    } catch (error) {
      waiting.firstChild.textContent = error.message;
      return;
    }
    new Stage(figure.querySelector(".stage"), async (state) =>
      (await request(`${address}/frame?${new URLSearchParams({ state: JSON.stringify(state) })}`)).json());
  } else if (figure.querySelector(".time")) {
    await loadScript(`${address}.js`);
    const frames = window[address];
    new Stage(figure.querySelector(".stage"), (state, clock) => frames[Math.round(state[clock] * (frames.length - 1))]);
  }
}

for (const handle of document.querySelectorAll(".recorded .handle")) handle.inert = true;
document.querySelectorAll("figure[data-address]").forEach(start);
