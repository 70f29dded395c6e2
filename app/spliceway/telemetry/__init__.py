"""What an operator sees. Nothing here is given a key, a prompt, an answer or an upstream's message.

hub          `Telemetry`, the one object that the rest of the proxy talks to
record       what happened to a request, as the relay writes it down
report       a request's record, judged once and made safe to show
log          lines of JSON or text, written off the event loop
libraries    what other libraries log, without the values that they quote
metrics      counters and histograms for Prometheus
board        the data behind the status page
status.html  the page itself
traces       OpenTelemetry spans, imported only when they are configured
"""
