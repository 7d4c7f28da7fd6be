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
    patch(this.answer, explained(prediction, present(this.view.report.target)));
    this.label.type = this.view.report.task === "regression" ? "number" : "text";
    this.label.value = "";
    this.teaching.hidden = !(this.view.live.writable && this.view.report.target);
  }

  async learn() {
    const label = valueOf(this.label);
    // A person who gives a label means it, even one that this event has had before.
    const features = { ...this.tried.features, "headrace.again": true };
    await callStream(this.stream, "learn", { ...this.tried, features, label });
    patch(this.outcome, `Learned as ${label}.`);
  }
}

const valueOf = (control) => (control.type === "number" ? control.valueAsNumber : control.value);

function explained({ value, model, models, verdict, why }, hasTarget) {
  if (!present(value)) return hint("No answer yet: the models have learned nothing.");
  const probability = models[model].proba?.[value];
  const said = (value) => (hasTarget ? cellText(value) : finding(value));
  const directions = typeof value === "string" ? "for and against" : "raising and lowering";
  return [
    html(
      "p",
      {},
      html("strong", { class: "value" }, said(value)),
      verdict && html("span", { class: "tag best" }, `verdict: ${verdict}`),
    ),
    hint(present(probability) && `${percent(probability)} likely, `, `according to ${model}`),
    !hasTarget &&
      Object.entries(models)
        .filter(([name]) => name !== model)
        .map(([name, vote]) => hint(`${name}: ${said(vote.value)}`)),
    why?.length > 0 &&
      html(
        "div",
        { class: "why" },
        bars({ bars: why, unit: "weight", heading: `What weighed most, ${directions} this answer` }),
      ),
  ];
}

function finding(value) {
  if (typeof value !== "string") return `anomaly score ${ratio(value)}`;
  return clusterName(value);
}
