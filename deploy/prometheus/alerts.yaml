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

      - alert: SplicewayErrorLogged
        expr: sum by (instance) (increase(spliceway_events_total{level="error"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} logged an error of its own, such as a config that it could not reload."
