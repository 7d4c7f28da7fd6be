// What may need a person: alerts, rejected records and unsure messages.

const list = (name, items) => scroller(name, html("ol", { class: "list" }, items));
const item = (...content) => html("li", {}, content);

function alertList({ alerts, shards }) {
  if (!alerts.length) return empty("No alerts.");
  return list(
    "Alerts, newest first",
    alerts
      .toReversed()
      .map((alert) =>
        item(
          hint(
            html("span", { class: "tag warning" }, alert.kind),
            `after ${count(alert.learned)} learned${shards > 1 ? ` by shard ${alert.shard}` : ""}`,
          ),
          html("p", {}, alert.message),
        ),
      ),
  );
}

function rejectedList({ rejected, report }) {
  if (!rejected.length) return empty("Nothing was rejected.");
  return [
    report.rejected > rejected.length &&
      hint(`The last ${rejected.length} of ${count(report.rejected)}.`),
    list(
      "Rejected records, newest first",
      rejected
        .toReversed()
        .map(({ reason, origin, input }) =>
          item(html("p", {}, reason), hint(origin), html("code", {}, input)),
        ),
    ),
  ];
}

/** `actions` gives the controls to put beside a message. */
function unsureList(messages, positive, actions = () => null) {
  if (!messages.length) return empty("No unsure message is waiting for a label.");
  const entry = (message) =>
    item(
      html("p", {}, message.excerpt),
      html(
        "div",
        { class: "row" },
        hint(
          present(message.probability) && `${percent(message.probability)} ${positive} · `,
          `id ${message.id}`,
        ),
        actions(message),
      ),
    );
  return [
    hint(`${several(messages.length, "unsure message")}, the most worth labelling first.`),
    list("Unsure messages", messages.map(entry)),
  ];
}
