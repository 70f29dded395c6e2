"""What an operator sees. Nothing here is given a key, a prompt, an answer or an upstream's message.

hub          `Telemetry`, the one object that the rest of the proxy talks to
record       what happened to a request, as the relay writes it down
report       a request's record, judged once and made safe to show
log          lines of JSON or text, written off the event loop
libraries    what other libraries log, without the values that they quote
metrics      counters and histograms for Prometheus
costs        what each attempt cost
board        what the status page knows: `history`, each target's `conditions`, and `incidents`
notices      tells a webhook or a command of incidents
status       the page's data, and its headline
status.html  the page itself
traces       OpenTelemetry spans, imported only when they are configured
"""
