// The memory view's bar: choose a loop, and step through its rounds to watch the tiles move.

class Rounds {
  #reel = null;

  /** Each reel has some rounds of one loop, as markup for one layer of the picture `svg`. */
  constructor(reels, svg) {
    Object.assign(this, { reels, svg });
    byId("rounds").hidden = byId("earlier").disabled = byId("later").disabled = !reels.length;
    if (!reels.length) return;
    const options = reels.map(({ id, title }) => html("option", { value: id }, title));
    fill(byId("loop"), options);
    byId("loop").onchange = ({ target }) => this.follow(target.value);
    byId("round").oninput = ({ target }) => this.#show(target.valueAsNumber);
    byId("earlier").onclick = () => this.#show(byId("round").valueAsNumber - 1);
    byId("later").onclick = () => this.#show(byId("round").valueAsNumber + 1);
    this.#choose(reels.find(({ shown }) => shown !== null) ?? reels[0]);
  }

  /** Go to the loop that has this id, if there is one. */
  follow(id) {
    const reel = this.reels.find((each) => each.id === id);
    if (reel && reel !== this.#reel) this.#choose(reel);
  }

  #choose(reel) {
    this.#reel = reel;
    byId("loop").value = reel.id;
    byId("round").max = reel.frames.length - 1;
    this.#show(reel.frames.findIndex(([round]) => round === (reel.shown ?? 0)));
  }

  /** Going past either end leads round to the other. */
  #show(position) {
    const { frames, layer, extent } = this.#reel;
    const place = (position + frames.length) % frames.length;
    const [round, markup] = frames[place];
    const text = `<svg xmlns="http://www.w3.org/2000/svg">${markup}</svg>`;
    const { children } = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
    fill(this.svg.querySelectorAll(".layer")[layer], [...children]);
    byId("round").value = place;
    byId("which").value = `round ${round}${extent ? ` of 0…${extent - 1}` : ""}`;
  }
}
