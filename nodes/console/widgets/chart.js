import { h } from "../dom.js";
import { bytes, compact, highest, local, moment } from "../format.js";
import { range } from "../reports.js";
import { zoomTo } from "./fields.js";

/** @typedef {{series: Series[], times: number[], step: number, bars: boolean, format: (value: number) => string}} ChartSpec */

const tickMinutes = [
  1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880, 7200, 14_400, 43_200, 129_600,
];

/** Labels at round times, as many as there is room for. @type {(spec: ChartSpec, width: number) => (string | null)[]} */
function ticksOf({ times, step }, width) {
  const least = Math.max(step, (times.length * step * 80) / Math.max(width, 160)) / 60_000;
  const every = 60_000 * (tickMinutes.find((minutes) => minutes >= least) ?? least);
  return times.map((time) => {
    const text = local(time);
    if (Date.parse(`${text}Z`) % every >= step) return null;
    return every >= 86_400_000 || text.includes("T00:00") ? text.slice(5, 10) : text.slice(11, 16);
  });
}

/** Keeps its Chart.js chart from one refresh to the next. Dragging across it narrows the time range. */
class ChartElement extends HTMLElement {
  /** @type {ChartSpec | undefined} */
  #spec;
  /** @type {import("chart.js").Chart<"bar" | "line", (number | null)[]> | undefined} */
  #chart;
  #drawn = "";

  /** @param {ChartSpec} spec */
  set spec(spec) {
    this.#spec = spec;
    if (this.isConnected) this.#draw(spec);
  }

  connectedCallback() {
    const [canvas, band] = [
      document.createElement("canvas"),
      h("div", { class: "band", hidden: true }),
    ];
    this.replaceChildren(canvas, band);
    this.#chart = new Chart(canvas, {
      type: this.#spec?.bars ? "bar" : "line",
      data: { datasets: [] },
    });
    canvas.onpointerdown = (event) => this.#drag(event, canvas, band);
    this.#drawn = "";
    if (this.#spec) this.#draw(this.#spec);
  }

  disconnectedCallback() {
    this.#chart?.destroy();
  }

  /** @type {(down: PointerEvent, canvas: HTMLElement, band: HTMLElement) => void} */
  #drag(down, canvas, band) {
    if (down.button !== 0 || down.offsetY > (this.#chart?.chartArea.bottom ?? 0)) return;
    const start = down.offsetX;
    canvas.setPointerCapture(down.pointerId);
    canvas.onpointermove = ({ offsetX }) => {
      band.hidden = false;
      band.style.cssText = `left: ${Math.min(start, offsetX)}px; width: ${Math.abs(offsetX - start)}px`;
    };
    canvas.onpointerup = canvas.onpointercancel = ({ offsetX, type }) => {
      canvas.onpointermove = canvas.onpointerup = canvas.onpointercancel = null;
      band.hidden = true;
      if (type !== "pointerup" || Math.abs(offsetX - start) < 8 || !this.#spec) return;
      const { times, step } = this.#spec;
      const timeAt = (/** @type {number} */ x) =>
        times[
          Math.max(0, Math.min(times.length - 1, this.#chart?.scales.x.getValueForPixel(x) ?? 0))
        ];
      zoomTo(timeAt(Math.min(start, offsetX)), timeAt(Math.max(start, offsetX)) + step);
    };
  }

  /** A canvas knows no CSS variables. @param {string} name */
  #colour(name) {
    this.style.color = `var(--${name})`;
    const colour = getComputedStyle(this).color;
    this.removeAttribute("style");
    return colour;
  }

  /** @param {ChartSpec} spec */
  #draw(spec) {
    const [chart, color, line] = [this.#chart, this.#colour("faint"), this.#colour("line")];
    const drawn = JSON.stringify([spec, color]);
    if (!chart || drawn === this.#drawn) return;
    this.#drawn = drawn;
    const hidden = chart.data.datasets
      .filter((_, index) => !chart.isDatasetVisible(index))
      .map((set) => set.label);
    chart.data.labels = spec.times.map((time) => moment(time, "minute"));
    chart.data.datasets = spec.series.map(({ name, values, colour }, index) => {
      const own = this.#colour(colour ?? `series-${index % 8}`);
      const alone = values.map((_, at) =>
        values[at - 1] == null && values[at + 1] == null ? 2.5 : 0,
      );
      const look = spec.bars
        ? { categoryPercentage: 0.92, barPercentage: 0.92 }
        : { borderWidth: 1.75, pointRadius: alone, pointHoverRadius: 3 };
      return {
        label: name,
        data: values,
        hidden: hidden.includes(name),
        borderColor: own,
        backgroundColor: own,
        ...look,
      };
    });
    const most = highest(spec.series, ({ values }) => highest(values, Number));
    const stepSize =
      spec.format === bytes ? 2 ** Math.ceil(Math.log2(Math.max(most / 5, 1))) : undefined;
    const ticks = ticksOf(spec, this.clientWidth);
    chart.options = {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "index", intersect: false },
      scales: {
        x: {
          stacked: spec.bars,
          grid: { display: false, borderColor: line },
          ticks: {
            color,
            maxRotation: 0,
            autoSkip: false,
            callback: (index) => ticks[Number(index)],
          },
        },
        y: {
          stacked: spec.bars,
          beginAtZero: true,
          grid: { color: line, drawBorder: false, tickLength: 0 },
          ticks: {
            color,
            maxTicksLimit: 6,
            stepSize,
            padding: 8,
            precision: spec.bars ? 0 : undefined,
            callback: (value) => spec.format(Number(value)),
          },
        },
      },
      plugins: {
        legend: {
          position: "bottom",
          align: "start",
          labels: { color, boxWidth: 10, boxHeight: 10 },
        },
        tooltip: {
          filter: (item) => item.raw !== null,
          callbacks: { label: (item) => ` ${item.dataset.label}: ${spec.format(item.parsed.y)}` },
        },
      },
    };
    chart.update();
  }
}

customElements.define("weir-chart", ChartElement);

/**
 * @param {Series[]} series Each with a value for every period of the time range.
 * @param {{bars?: boolean, format?: (value: number) => string}} [look]
 */
export function chart(series, { bars = false, format = compact } = {}) {
  const { times, step } = range();
  const peaks = series.map(
    ({ name, values }) => `${name} up to ${format(Math.max(...values.map(Number)))}`,
  );
  const spec = { series, times, step, bars, format };
  return h("weir-chart", { role: "img", "aria-label": `Chart: ${peaks.join(", ")}`, spec });
}
