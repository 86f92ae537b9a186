// From the world's metres to the map's pixels.

const MARGIN = 26;
// A road is drawn wider than it is, or all that is on it would lie on one line.
const MAX_ASPECT = 4;
const MAX_STRETCH = 8;
const ZOOM = 2.5;

export class Projection {
  /** With a `focus`, the map is a close-up of that point. */
  constructor([widthM, heightM], width, height, focus) {
    Object.assign(this, {
      widthM,
      heightM,
      width,
      height,
      focus,
      centre: focus ?? [widthM / 2, heightM / 2],
    });
    const fit = [(width - 2 * MARGIN) / widthM, (height - 2 * MARGIN) / heightM];
    const slender = Math.max(widthM / heightM, heightM / widthM) > MAX_ASPECT;
    const largest = Math.min(...fit) * (slender ? MAX_STRETCH : 1);
    [this.scaleX, this.scaleY] = fit.map((scale) => Math.min(scale, largest) * (focus ? ZOOM : 1));
  }

  x(metres) {
    return this.width / 2 + (metres - this.centre[0]) * this.scaleX;
  }

  y(metres) {
    return this.height / 2 - (metres - this.centre[1]) * this.scaleY;
  }

  metres(x, y) {
    return [
      this.centre[0] + (x - this.width / 2) / this.scaleX,
      this.centre[1] - (y - this.height / 2) / this.scaleY,
    ];
  }

  /** A station beyond the map sits on its edge, and lies `awayM` outside the area. */
  pinned([xM, yM]) {
    const within = (value, size) => Math.max(MARGIN, Math.min(size - MARGIN, value));
    const [x, y] = [within(this.x(xM), this.width), within(this.y(yM), this.height)];
    const moved = Math.hypot(x - this.x(xM), y - this.y(yM)) > 1;
    // A close-up leaves out so many that its edge could not hold them.
    if (moved && this.focus) return { x: this.x(xM), y: this.y(yM), hidden: true };
    const outside = (value, size) => Math.max(0, -value, value - size);
    return {
      x,
      y,
      hidden: false,
      awayM: moved ? Math.hypot(outside(xM, this.widthM), outside(yM, this.heightM)) : 0,
    };
  }

  /** A round length for the scale bar. */
  get barM() {
    const most = 90 / this.scaleX;
    const power = 10 ** Math.floor(Math.log10(most));
    return power * [5, 2, 1].find((step) => step * power <= most);
  }
}
