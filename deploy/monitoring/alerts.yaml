# Prometheus rules. For the Prometheus Operator, put "groups" in a PrometheusRule's spec.
groups:
  - name: gateway
    rules:
      - alert: GatewaySourceStale
        expr: gateway_watch_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot follow its {{ $labels.source }}, and serves what it last read. Its log has the cause."
      - alert: GatewayRouteProblems
        expr: max by (cluster, reason) (gateway_route_problems{reason!="SettingIgnored"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} problems of the kind {{ $labels.reason }}. Run 'gateway routes'."
      - alert: GatewayRouteFailing
        expr: |
          sum by (route) (rate(gateway_requests_total{code=~"5.."}[5m]))
            / sum by (route) (rate(gateway_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "More than 5% of the requests to {{ $labels.route }} fail."
      - alert: GatewaySignInFailing
        expr: sum by (result) (rate(gateway_sign_ins_total{result=~"provider_unavailable|store_unavailable|too_large"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Sign-ins fail with {{ $labels.result }}."
      - alert: GatewayRefreshFailing
        expr: sum by (result) (rate(gateway_session_refreshes_total{result=~".*_unavailable"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Refreshes fail with {{ $labels.result }}. Sessions end when --session-grace runs out."
      - alert: GatewayCertificateExpiring
        expr: (gateway_certificate_expiry_timestamp_seconds or gateway_certificate_file_expiry_timestamp_seconds) - time() < 14 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The certificate {{ $labels.host }}{{ $labels.file }} expires within 14 days."
      - alert: GatewayAtConnectionLimit
        expr: rate(gateway_connections_refused_total{reason="max_connections"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses connections. Add replicas or raise --max-connections."
