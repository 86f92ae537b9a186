// From the world's metres to the map's pixels.

const MARGIN = 26;
// A road is drawn wider than it is, or all that is on it would lie on one line.
const MAX_ASPECT = 4;
const MAX_STRETCH = 8;

export class Projection {
  constructor([widthM, heightM], width, height) {
    Object.assign(this, { widthM, heightM, width, height });
    const fit = [(width - 2 * MARGIN) / widthM, (height - 2 * MARGIN) / heightM];
    const slender = Math.max(widthM / heightM, heightM / widthM) > MAX_ASPECT;
    const largest = Math.min(...fit) * (slender ? MAX_STRETCH : 1);
    [this.scaleX, this.scaleY] = fit.map((scale) => Math.min(scale, largest));
  }

  x(metres) {
    return this.width / 2 + (metres - this.widthM / 2) * this.scaleX;
  }

  y(metres) {
    return this.height / 2 - (metres - this.heightM / 2) * this.scaleY;
  }

  /** A station beyond the map sits on its edge, `awayM` from where it really is. */
  pinned([xM, yM]) {
    const within = (value, size) => Math.max(MARGIN, Math.min(size - MARGIN, value));
    const [x, y] = [within(this.x(xM), this.width), within(this.y(yM), this.height)];
    return { x, y, awayM: Math.hypot((x - this.x(xM)) / this.scaleX, (y - this.y(yM)) / this.scaleY) };
  }

  /** A round length for the scale bar. */
  get barM() {
    const most = 90 / this.scaleX;
    const power = 10 ** Math.floor(Math.log10(most));
    return power * [5, 2, 1].find((step) => step * power <= most);
  }
}
