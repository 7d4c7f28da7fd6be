// The figures: tiles for a glance, and a table of every model's scores.

const METRICS = {
  classification: [
    { key: "accuracy", title: "Accuracy", format: percent, tick: roundPercent, sign: 1 },
    { key: "macro_f1", title: "Macro F1", format: ratio },
    { key: "log_loss", title: "Log loss", format: ratio },
  ],
  regression: [
    { key: "mae", title: "MAE", format: quantity, tick: shortQuantity, sign: -1 },
    { key: "rmse", title: "RMSE", format: quantity },
    { key: "r2", title: "R²", format: (value) => (value < -10 ? quantity : ratio)(value) },
  ],
};

const headline = (report) => METRICS[report.task ?? "classification"][0];

function tile(name, value, note, tone = "") {
  return html(
    "div",
    { class: `tile ${tone}` },
    html("dt", {}, name),
    html("dd", { class: "value" }, value),
    html("dd", { class: "hint" }, note),
  );
}

function tiles(view) {
  const { report, live } = view;
  return [
    leaderTile(view),
    tile("Events learned", count(report.learned), `of ${count(report.events)}`),
    live && tile("Throughput", count(live.events_per_second), "events a second"),
    live && tile("Lag", count(live.lag), "records to read"),
    tile("Pending", count(report.pending), "awaiting a label"),
    tile("Rejected", count(report.rejected), "set aside", report.rejected ? "warning" : ""),
  ];
}

function leaderTile(view) {
  const { report, baselines } = view;
  const { key, title, format, sign } = headline(report);
  const score = (name) => report.models[name]?.rolling[key];
  if (!present(score(report.best))) return tile("Leader", "–", "no scores yet", "leader");
  const [rival] = baselines
    .filter((name) => present(score(name)))
    .sort((one, other) => sign * (score(other) - score(one)));
  const behind = sign * (score(report.best) - score(rival)) < 0;
  const against =
    rival && ` · ${behind ? "behind" : "against"} ${rival} at ${format(score(rival))}`;
  const note = [`${title} ${format(score(report.best))}`, against];
  return tile(
    "Leader",
    [swatch(view, report.best), report.best],
    note,
    behind ? "leader warning" : "leader",
  );
}

function verdictTiles({ positive, budget, spam_caught, ham_blocked, unsure }) {
  return html(
    "dl",
    { class: "tiles" },
    tile("Spam caught", percent(spam_caught), `of those labelled ${positive}`),
    tile(
      "Ham blocked",
      finePercent(ham_blocked),
      `budget ${roundPercent(budget)}`,
      ham_blocked > budget ? "warning" : "",
    ),
    tile("Unsure", percent(unsure), "of all labelled"),
  );
}

function scoreTable(view) {
  const { report } = view;
  if (!report.learned) return empty("Scores start with the first label.");
  const metrics = METRICS[report.task];
  const [first] = metrics;
  const heading = (title, span) => html("th", { scope: "col" }, title, html("small", {}, span));
  const row = (scores, ...name) =>
    html(
      "tr",
      {},
      html("th", { scope: "row" }, name),
      metrics.map(({ key, format }) => html("td", {}, format(scores.rolling[key]))),
      html("td", {}, first.format(scores.total[first.key])),
    );
  const tag = (name) =>
    name === report.best
      ? html("span", { class: "tag best" }, "leader")
      : view.baselines.includes(name) && html("span", { class: "tag" }, "baseline");
  return [
    hint("The answer is the prediction of whichever model led at the time."),
    scroller(
      "Score table",
      html(
        "table",
        { class: "scores" },
        html(
          "thead",
          {},
          html(
            "tr",
            {},
            heading("Model"),
            metrics.map(({ title }) => heading(title, "rolling")),
            heading(first.title, "total"),
          ),
        ),
        html(
          "tbody",
          {},
          Object.entries(report.models).map(([name, scores]) =>
            row(scores, swatch(view, name), name, tag(name)),
          ),
        ),
        html("tfoot", {}, row(report.answer, "Answer")),
      ),
    ),
  ];
}
