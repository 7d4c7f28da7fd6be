// The box to try an input, see why it got its answer, and give the right one.

const CONTROLS = {
  number: () => html("input", { type: "number", step: "any" }),
  category: () => html("input"),
  time: () => html("input", { placeholder: "2024-01-31T09:00:00" }),
  text: () => html("textarea", { rows: 3 }),
};

class Trial {
  controls = new Map();
  /** The input that the shown answer is for, with an id that makes a second label a correction. */
  tried = null;
  advice = hint();
  fields = html("div", { class: "fields" });
  asking = html(
    "form",
    { autocomplete: "off" },
    this.fields,
    html("button", { class: "primary" }, "Predict"),
  );
  answer = html("div", { class: "answer", "aria-live": "polite" });
  label = html("input", { list: "labels", step: "any", required: "" });
  suggestions = html("datalist", { id: "labels" });
  teaching = html(
    "form",
    { class: "row", autocomplete: "off", hidden: "" },
    html("label", {}, "The right answer", this.label),
    this.suggestions,
    html("button", {}, "Learn"),
  );
  outcome = html("p", { class: "hint", role: "status" });
  node = card(
    "trial",
    "Try an input",
    this.advice,
    this.asking,
    this.answer,
    this.teaching,
    this.outcome,
  );

  constructor(stream) {
    this.stream = stream;
    this.asking.onsubmit = (event) => this.attempt(event, () => this.predict());
    this.teaching.onsubmit = (event) => this.attempt(event, () => this.learn());
    this.asking.oninput = () => this.forget();
  }

  update(view) {
    this.view = view;
    for (const [name, kind] of view.inputs.filter(([name]) => !this.controls.has(name))) {
      this.controls.set(name, CONTROLS[kind]());
      this.fields.append(html("label", { class: kind }, name, this.controls.get(name)));
    }
    this.asking.hidden = !this.controls.size;
    patch(
      this.advice,
      this.controls.size
        ? "A field left empty counts as missing."
        : "The fields appear with the first event.",
      view.inputs_left_out > 0 &&
        ` So do ${count(view.inputs_left_out)} columns that are not shown.`,
      !view.live.writable && " This run learns from its files only.",
    );
    patch(
      this.suggestions,
      view.labels.toSorted().map((value) => html("option", { value })),
    );
  }

  async attempt(event, action) {
    event.preventDefault();
    patch(this.outcome);
    await action().catch((error) =>
      patch(this.outcome, html("span", { class: "error" }, error.message)),
    );
  }

  forget() {
    this.tried = null;
    this.teaching.hidden = true;
    patch(this.answer);
    patch(this.outcome);
  }

  async predict() {
    const given = [...this.controls].filter(([, control]) => control.value !== "");
    const features = Object.fromEntries(given.map(([name, control]) => [name, valueOf(control)]));
    const id = `dashboard-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;
    const tried = (this.tried ??= { features, id });
    const prediction = await callStream(this.stream, "predict?explain=8", { features });
    if (tried !== this.tried) return;
    patch(this.answer, explained(prediction));
    this.label.type = this.view.report.task === "regression" ? "number" : "text";
    this.label.value = "";
    this.teaching.hidden = !this.view.live.writable;
  }

  async learn() {
    const label = valueOf(this.label);
    await callStream(this.stream, "learn", { ...this.tried, label });
    patch(this.outcome, `Learned as ${label}.`);
  }
}

const valueOf = (control) => (control.type === "number" ? control.valueAsNumber : control.value);

function explained({ value, model, models, verdict, why }) {
  if (!present(value)) return hint("No answer yet: the models have learned nothing.");
  const probability = models[model].proba?.[value];
  return [
    html(
      "p",
      {},
      html("strong", { class: "value" }, typeof value === "number" ? quantity(value) : value),
      verdict && html("span", { class: "tag best" }, `verdict: ${verdict}`),
    ),
    hint(present(probability) && `${percent(probability)} likely, `, `according to ${model}`),
    why?.length > 0 &&
      weights(why, typeof value === "string" ? "for and against" : "raising and lowering"),
  ];
}

function weights(why, directions) {
  const heaviest = Math.max(...why.map(([, weight]) => Math.abs(weight))) || 1;
  const caption = html(
    "caption",
    { class: "hint" },
    `What weighed most, ${directions} this answer`,
  );
  return html(
    "table",
    { class: "why" },
    caption,
    why.map(([word, weight]) =>
      html(
        "tr",
        { class: weight < 0 ? "miss" : "hit" },
        html("th", { scope: "row" }, html("span", { class: "clipped", title: word }, word)),
        html(
          "td",
          {},
          svg(
            "svg",
            { "aria-hidden": "true" },
            svg("rect", { width: `${(100 * Math.abs(weight)) / heaviest}%`, height: 8, rx: 2 }),
          ),
        ),
        html("td", {}, `${weight > 0 ? "+" : ""}${weight.toFixed(2)}`),
      ),
    ),
  );
}
