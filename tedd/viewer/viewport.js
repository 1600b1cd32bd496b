// Panning and zooming the sheet that holds the picture.

const MARGIN = 24;
const LARGEST_SCALE = 8;
const NATURAL_SCALE = 1;
/** Text can just be made out at this scale, and is read with ease at the next. */
const LEGIBLE_SCALE = 0.5;
const READING_SCALE = 0.8;
const DRAG_PIXELS = 4;

class Viewport {
  x = 0;
  y = 0;
  scale = 1;
  width = 1;
  height = 1;
  sides = [];

  constructor(canvas, sheet, onScale) {
    Object.assign(this, { canvas, sheet, onScale });
    canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    canvas.addEventListener("pointerdown", (event) => this.#drag(event));
  }

  /**
   * Take a new picture: whole if it is legible so, else close enough to read around `start`.
   * The two `sides` of a diff both stay in view, and each under its title.
   */
  open(width, height, start, sides) {
    Object.assign(this, { width, height, sides });
    const titles = sides.map(({ title }) => html("b", { title }, title));
    fill(byId("sides"), titles);
    this.fit();
    if (this.scale >= LEGIBLE_SCALE || !start) return;
    const across = (this.canvas.clientWidth - 2 * MARGIN) / width;
    const isWhole = across >= LEGIBLE_SCALE || sides.length;
    this.scale = isWhole ? Math.min(across, NATURAL_SCALE) : READING_SCALE;
    // The shorter side may end above `start`.
    const top = Math.min(start.y, ...sides.map(({ y, height }) => y + height - 4 * MARGIN));
    const box = { ...start, y: top, height: start.y + start.height - top };
    if (top < start.y) this.scale = Math.min(this.scale, this.#fittingScale(box));
    this.#centre(box);
  }

  fit() {
    this.scale = this.#fittingScale(this);
    this.#centre({ x: 0, y: 0, width: this.width, height: this.height });
  }

  /** Bring a box of the picture into sight, and move nothing if it is there and legible. */
  reveal(box) {
    const legible = this.scale >= Math.min(LEGIBLE_SCALE, this.#fittingScale(box));
    if (legible && this.#shows(box)) return;
    this.scale = Math.min(Math.max(this.scale, READING_SCALE), this.#fittingScale(box));
    this.#centre(box);
  }

  zoom(factor, x = this.canvas.clientWidth / 2, y = this.canvas.clientHeight / 2) {
    const smallest = Math.min(this.#fittingScale(this) / 2, this.scale);
    const scale = Math.min(Math.max(this.scale * factor, smallest), LARGEST_SCALE);
    const ratio = scale / this.scale;
    this.moveTo({ x: x - (x - this.x) * ratio, y: y - (y - this.y) * ratio, scale });
  }

  pan(right, down) {
    this.moveTo({ x: this.x + right, y: this.y + down, scale: this.scale });
  }

  get position() {
    return { x: this.x, y: this.y, scale: this.scale };
  }

  moveTo({ x, y, scale }) {
    Object.assign(this, { x, y, scale });
    this.sheet.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
    this.onScale(scale);
    this.sides.forEach((side, n) => this.#pinTitle(side, byId("sides").children[n]));
  }

  /** Over the part of a side that is in view, unless its own title can be read. */
  #pinTitle(side, title) {
    const edge = this.x + side.x * this.scale;
    const left = Math.max(edge, 0);
    const room = Math.min(edge + side.width * this.scale, this.canvas.clientWidth) - left;
    const isInView = edge >= 0 && this.y + side.y * this.scale >= 0;
    title.hidden = room < MARGIN || (isInView && this.scale >= LEGIBLE_SCALE);
    Object.assign(title.style, { left: `${left}px`, maxWidth: `${room}px` });
  }

  #fittingScale({ width, height }) {
    const room = (length) => Math.max(length - 2 * MARGIN, MARGIN);
    const { clientWidth, clientHeight } = this.canvas;
    return Math.min(room(clientWidth) / width, room(clientHeight) / height, NATURAL_SCALE);
  }

  #shows(box) {
    const left = this.x + box.x * this.scale;
    const top = this.y + box.y * this.scale;
    return (
      Math.min(left, top) >= 0 &&
      left + box.width * this.scale <= this.canvas.clientWidth &&
      top + box.height * this.scale <= this.canvas.clientHeight
    );
  }

  /** Centre a box, as far as that leaves no empty space beside the picture. */
  #centre(box) {
    const offset = (middle, whole, room) => {
      const spare = room - whole * this.scale;
      if (spare >= 0) return spare / 2;
      return Math.min(Math.max(room / 2 - middle * this.scale, spare - MARGIN), MARGIN);
    };
    this.moveTo({
      x: offset(box.x + box.width / 2, this.width, this.canvas.clientWidth),
      y: offset(box.y + box.height / 2, this.height, this.canvas.clientHeight),
      scale: this.scale,
    });
  }

  #wheel(event) {
    // Until it is clicked, a frame lets the wheel scroll the notebook. A pinch comes with Ctrl.
    if (inFrame && !document.hasFocus() && !event.ctrlKey) return;
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    if (event.shiftKey) {
      this.pan(0, -(event.deltaY || event.deltaX) * unit);
      return;
    }
    const { left, top } = this.canvas.getBoundingClientRect();
    const amount = event.deltaY * unit * (event.ctrlKey ? 0.01 : 0.002);
    const factor = Math.exp(-Math.min(Math.max(amount, -0.5), 0.5));
    this.zoom(factor, event.clientX - left, event.clientY - top);
  }

  #drag(down) {
    if (down.button !== 0 || !down.isPrimary) return;
    const from = this.position;
    const listening = new AbortController();
    const move = (event) => {
      const [right, lower] = [event.clientX - down.clientX, event.clientY - down.clientY];
      if (!event.isPrimary || (!this.dragged && Math.hypot(right, lower) < DRAG_PIXELS)) return;
      this.dragged = true;
      this.canvas.setPointerCapture(down.pointerId);
      this.canvas.classList.add("dragging");
      this.moveTo({ x: from.x + right, y: from.y + lower, scale: this.scale });
    };
    const stop = () => {
      listening.abort();
      this.canvas.classList.remove("dragging");
    };
    // The click that ends a drag comes after `stop`, and asks this in order to select nothing.
    this.dragged = false;
    addEventListener("pointermove", move, { signal: listening.signal });
    addEventListener("pointerup", stop, { signal: listening.signal });
    addEventListener("pointercancel", stop, { signal: listening.signal });
  }
}
