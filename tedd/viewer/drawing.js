// A picture laid out by Graphviz: finding things in it by id, and lighting them up.

const PIXELS_PER_POINT = 4 / 3;

/** Graphviz's SVG with `data-id` in place of its titles and links, which would show as tooltips. */
function parseSvg(text) {
  const svg = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
  for (const link of svg.querySelectorAll("a")) {
    link.parentNode.dataset.id = link.href.baseVal.slice(1);
    link.replaceWith(...link.childNodes);
  }
  for (const title of svg.querySelectorAll("title")) {
    const { classList, dataset } = title.parentNode;
    if (classList.contains("edge")) dataset.ends = title.textContent;
    else if (classList.contains("node")) dataset.id = title.textContent;
    else if (classList.contains("cluster")) dataset.id = title.textContent.slice("cluster_".length);
    title.remove();
  }
  return svg;
}

class Drawing {
  #elements = new Map();
  #edges = null;
  #boxes = new Map();
  #lights = shape("g");
  #matches = shape("g");

  constructor(text, { details, openings }, viewport) {
    Object.assign(this, { text, viewport, svg: parseSvg(text) });
    const { width, height } = this.svg.viewBox.baseVal;
    this.size = [width * PIXELS_PER_POINT, height * PIXELS_PER_POINT];
    for (const background of this.svg.querySelectorAll(":scope > rect, .graph > polygon")) {
      background.remove();
    }
    const sides = [...this.svg.querySelectorAll('[data-id="before_all"], [data-id="after_all"]')];
    for (const element of this.svg.querySelectorAll("[data-id]")) {
      const { id } = element.dataset;
      if (!Object.hasOwn(details, id)) delete element.dataset.id;
      else if (this.has(id)) this.#elements.get(id).push(element);
      else this.#elements.set(id, [element]);
    }
    viewport.sheet.replaceChildren(this.svg);
    /** In a diff, each side's title and box. */
    this.sides = sides.map((side) => ({ title: side.textContent.trim(), ...inPixels(boxOf(side)) }));
    const openers = Object.keys(openings).filter((id) => this.has(id));
    this.svg.append(
      this.#matches,
      this.#lights,
      shape(
        "g",
        {},
        openers.map((id) => this.#opener(id, openings[id].title)),
      ),
    );
  }

  has(id) {
    return this.#elements.has(id);
  }

  /** The text of what has this id, and of the edges that leave it. */
  words(id) {
    this.#edges ??= [...this.svg.querySelectorAll(".edge")].reduce((found, edge) => {
      const [source] = edge.dataset.ends.split(/:|->/);
      if (!found.has(source)) found.set(source, []);
      found.get(source).push(edge);
      return found;
    }, new Map());
    const elements = [...(this.#elements.get(id) ?? []), ...(this.#edges.get(id) ?? [])];
    const texts = elements.flatMap((element) => [...element.querySelectorAll("text")]);
    return texts.map((text) => text.textContent).join(" ");
  }

  /** Show the picture from the first of `ids` that it has, or else from its top. */
  start(ids) {
    const id = ids.find((each) => this.has(each));
    const box = id ? inPixels(this.#box(id)) : this.#top();
    this.viewport.open(...this.size, box, this.sides);
  }

  reveal(id) {
    if (this.has(id)) this.viewport.reveal(inPixels(this.#box(id)));
  }

  /** `roles` maps ids to roles such as "selected" and "producer". The rest is dimmed. */
  light(roles) {
    const drawn = [...roles].filter(([id]) => this.has(id));
    fill(
      this.#lights,
      drawn.reverse().map(([id, role]) => this.#halo(id, role)),
    );
    const bright = new Set(drawn.flatMap(([id]) => this.#elements.get(id).map(holderOf)));
    const [selected] = drawn.find(([, role]) => role === "selected") ?? [];
    // Graphviz does not record what a box holds, and a diff's other side is there to compare with.
    const dims = (id) =>
      Boolean(selected) && !this.#isBox(selected) && sideOf(id) === sideOf(selected);
    for (const node of this.svg.querySelectorAll(".node[data-id]")) {
      node.classList.toggle("dim", dims(node.dataset.id) && !bright.has(node));
    }
    for (const edge of this.svg.querySelectorAll(".edge")) {
      const role = edgeRole(edge.dataset.ends, roles);
      edge.setAttribute(
        "class",
        role ? `edge lit ${role}` : dims(edge.dataset.ends) ? "edge dim" : "edge",
      );
    }
  }

  showMatches(ids) {
    fill(
      this.#matches,
      ids.filter((id) => this.has(id)).map((id) => this.#halo(id, "match")),
    );
  }

  /** The picture as a file: with its background, and nothing lit. */
  file() {
    return new XMLSerializer().serializeToString(parseSvg(this.text));
  }

  #isBox(id) {
    return this.#elements.get(id)[0].classList.contains("cluster");
  }

  /** A row is several cells side by side, and a weight may be a row of several nodes. */
  #parts(id) {
    if (!this.#boxes.has(id)) {
      const parts = new Map();
      for (const element of this.#elements.get(id)) {
        const [holder, box] = [holderOf(element), boxOf(element)];
        if (box.width) parts.set(holder, parts.has(holder) ? union(parts.get(holder), box) : box);
      }
      this.#boxes.set(id, [...parts.values()]);
    }
    return this.#boxes.get(id);
  }

  #box(id) {
    return this.#parts(id)[0];
  }

  #top() {
    const boxes = [...this.svg.querySelectorAll(".node")].map(boxOf);
    if (!boxes.length) return null;
    return inPixels(boxes.reduce((best, box) => (box.y < best.y ? box : best)));
  }

  #halo(id, role) {
    const element = this.#elements.get(id)[0];
    const gap = holderOf(element) === element ? 3 : 1;
    const outlines = this.#parts(id).map(({ x, y, width, height }) =>
      shape("rect", {
        class: `halo ${role}`,
        "data-for": id,
        x: x - gap,
        y: y - gap,
        width: width + 2 * gap,
        height: height + 2 * gap,
        rx: gap + 1,
      }),
    );
    return shape("g", {}, outlines);
  }

  #opener(id, title) {
    const { x, y, width } = this.#box(id);
    return shape(
      "g",
      { class: "opener", "data-id": id, transform: `translate(${x + width - 1} ${y + 1})` },
      shape("title", {}, `Open ${title}`),
      shape("circle", { r: 6.5 }),
      shape("path", { d: "M-3 0h6M0 -3v6" }),
    );
  }
}

function holderOf(element) {
  return element.closest(".node, .cluster");
}

/** An element's box in the coordinates of the whole picture, which may be tiled from several. */
function boxOf(element) {
  let { x, y, width, height } = element.getBBox();
  for (let around = element; around.ownerSVGElement; around = around.parentNode) {
    // Not `consolidate`, which rewrites the attribute and so costs a layout for each box.
    for (const { matrix } of [...around.transform.baseVal].reverse()) {
      const { a, d, e, f } = matrix;
      [x, y, width, height] = [a * x + e, d * y + f, a * width, d * height];
    }
  }
  return { x, y, width, height };
}

function inPixels(box) {
  return Object.fromEntries(Object.entries(box).map(([key, n]) => [key, n * PIXELS_PER_POINT]));
}

function union(one, other) {
  const [x, y] = [Math.min(one.x, other.x), Math.min(one.y, other.y)];
  return {
    x,
    y,
    width: Math.max(one.x + one.width, other.x + other.width) - x,
    height: Math.max(one.y + one.height, other.y + other.height) - y,
  };
}

/** An edge is lit if both its ends are. Graphviz names it "node:port->node:port". */
function edgeRole(name, roles) {
  const ends = name.split("->").map((end) => end.split(":").map((id) => roles.get(id)));
  const [source, target] = ends.map(([node, port]) => port ?? node);
  if (source === "selected") return target ?? source;
  if (target === "selected") return source ?? target;
  return source === "lineage" && target === "lineage" ? source : null;
}
