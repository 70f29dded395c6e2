groups:
  - name: spliceway
    rules:
      - alert: SplicewayDown
        expr: max(up{job="spliceway"}) == 0 or absent(up{job="spliceway"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of Spliceway answers scrapes.

      - alert: SplicewayRequestsFailing
        expr: |
          sum by (model) (rate(spliceway_requests_total{outcome="failed"}[5m]))
            / sum by (model) (rate(spliceway_requests_total{outcome=~"ok|failed"}[5m])) > 0.02
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests for {{ $labels.model }} get no answer from any target."

      - alert: SplicewayOnFallback
        expr: |
          sum by (model) (rate(spliceway_fallbacks_total[5m]))
            / sum by (model) (rate(spliceway_requests_total{outcome="ok"}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Fallbacks write {{ $value | humanizePercentage }} of the answers for {{ $labels.model }}, at their own prices."

      - alert: SplicewayFallbackRefusing
        expr: sum by (target) (increase(spliceway_fallback_refusals_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.target }} refused when it was needed. Check its key, and search the log for FALLBACK REFUSED."

      - alert: SplicewayTargetDown
        expr: sum by (target) (increase(spliceway_cooldowns_total[6m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.target }} keeps failing and being passed over."

      - alert: SplicewaySplicesFailing
        expr: |
          sum by (target) (increase(spliceway_splices_total{outcome=~"rejected|failed"}[30m]))
            / (sum by (target) (increase(spliceway_splices_total{outcome!="cancelled"}[30m])) >= 5) > 0.5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.target }} fails to continue {{ $value | humanizePercentage }} of the cut answers that it is given."

      # This also covers a target that hangs, whose clients give up before any request fails.
      - alert: SplicewayIncident
        expr: max by (model) (spliceway_incident_open{state="failing"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.model }} is failing, and no fallback is answering."

      - alert: SplicewayFallbackSpending
        expr: |
          sum(increase(spliceway_cost_dollars_total{role="fallback"}[1h]))
            / (sum(increase(spliceway_cost_dollars_total[1h])) > 1) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the last hour's spending went to fallbacks."

      - alert: SplicewayClientTurnedAway
        expr: |
          sum by (client) (rate(spliceway_client_requests_total{outcome="rejected"}[5m]))
            / sum by (client) (rate(spliceway_client_requests_total[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The proxy turns away {{ $value | humanizePercentage }} of {{ $labels.client }}'s requests. Check its `models`."

      - alert: SplicewayErrorLogged
        expr: sum by (instance) (increase(spliceway_events_total{level="error"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} logged an error of its own, such as a config that it could not reload."
