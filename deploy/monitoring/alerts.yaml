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
      - alert: GatewaySignInRefused
        expr: sum by (result) (rate(gateway_sign_ins_total{result=~"name_taken|stale_sign_in"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Sign-ins are refused with {{ $labels.result }}. For name_taken, see 'gateway users release'. For stale_sign_in, check that the provider honours max_age."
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
      - alert: GatewayOutOfRoom
        expr: |
          rate(gateway_requests_shed_total{reason=~"memory|descriptors"}[5m]) > 0
            or rate(gateway_connections_refused_total{reason="descriptors"}[5m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses traffic for want of {{ $labels.reason }}. Add replicas or raise that limit."
      - alert: GatewayClosingConnections
        expr: rate(gateway_connections_shed_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps closing connections to make room ({{ $labels.reason }}). Its log says what to raise."
      - alert: GatewayMemoryNearlyFull
        expr: gateway_client_memory_bytes{part="admitted"} / gateway_client_memory_limit_bytes > 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Clients hold most of the memory that {{ $labels.instance }} has for them. Add replicas or raise its limit."
      - alert: GatewayNotCompressing
        expr: rate(gateway_compression_total{result="no_memory"}[5m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} sends answers uncompressed for want of memory. Add replicas or raise its limit."
      - alert: GatewayBackendAtItsLimit
        expr: sum(rate(gateway_requests_shed_total{reason="max_requests"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A backend hangs, or needs a higher gateway/max-requests. The log line 'requests are being refused' names its route."
      - alert: GatewayUploadBufferFull
        expr: rate(gateway_requests_shed_total{reason="upload_buffer"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no room to buffer uploads. Raise --upload-buffer. The log names the route."
      - alert: GatewayDroppingMirrors
        expr: sum by (route) (rate(gateway_upstream_errors_total{cause="mirror_full"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The mirror of {{ $labels.route }} cannot keep up, and misses some requests."
      - alert: GatewayLosingLogLines
        expr: rate(gateway_log_lines_dropped_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} drops lines of its {{ $labels.log }} log. Check what reads the container's output."
      - alert: GatewayZoneSpillingOver
        expr: sum by (instance) (rate(gateway_cross_zone_requests_total{reason="spillover"}[5m])) > 0.2 * sum by (instance) (rate(gateway_requests_total[5m]))
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} sends many requests to other zones. A Service that prefers its zone has no pods there, or slow or failing ones."
      - alert: GatewayLosingSpans
        expr: rate(gateway_spans_exported_total[10m]) < 0.9 * rate(gateway_spans_ended_total[10m])
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} loses spans. Check the collector, or sample fewer requests."
      - alert: GatewayEndpointFailing
        expr: sum by (cause) (rate(gateway_endpoints_set_aside_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A pod that Kubernetes holds ready keeps being set aside ({{ $labels.cause }}). The log names it."
