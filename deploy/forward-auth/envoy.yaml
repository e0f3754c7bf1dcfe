# Envoy, with HTTP ext_authz. Protects the Service "app" in namespace "default".
static_resources:
  listeners:
    - address: {socket_address: {address: 0.0.0.0, port_value: 10000}}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: apps
                # Adds the peer to X-Forwarded-For. Behind a load balancer, list that in the gateway's --trusted-proxies.
                use_remote_address: true
                upgrade_configs: [{upgrade_type: websocket}]
                route_config:
                  virtual_hosts:
                    - name: apps
                      domains: [apps.example.com, "apps.example.com:*"] # never "*", or another host's cookie would count here
                      routes:
                        # Sign-in and sign-out.
                        - match: {path_separated_prefix: /_oauth}
                          route: {cluster: gateway}
                          request_headers_to_remove: [x-forwarded-host]
                          typed_per_filter_config:
                            envoy.filters.http.ext_authz:
                              "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute
                              disabled: true
                        # Where MCP clients look for the provider. Leave it out if an app serves that itself.
                        - match: {path_separated_prefix: /.well-known/oauth-protected-resource}
                          route: {cluster: gateway}
                          request_headers_to_remove: [x-forwarded-host]
                          typed_per_filter_config:
                            envoy.filters.http.ext_authz:
                              "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute
                              disabled: true
                        # For --oauth-server. Only on the host of --url.
                        - match: {path: /.well-known/oauth-authorization-server}
                          route: {cluster: gateway}
                          request_headers_to_remove: [x-forwarded-host]
                          typed_per_filter_config:
                            envoy.filters.http.ext_authz:
                              "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute
                              disabled: true
                        - match: {prefix: /}
                          route: {cluster: app}
                          request_headers_to_remove: [x-gateway-token]
                          # Or a browser may show the page from its cache after sign-out.
                          response_headers_to_add:
                            - {header: {key: cache-control, value: "private, no-cache"}, append_action: ADD_IF_ABSENT}
                http_filters:
                  - name: envoy.filters.http.ext_authz
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
                      failure_mode_allow: false
                      # Without this, Envoy turns the gateway's 503 into 403.
                      status_on_error: {code: ServiceUnavailable}
                      # Every header: the gateway reads the cookie, tells a page
                      # from a fetch, and refuses other spellings of its own headers.
                      allowed_headers:
                        patterns: [{safe_regex: {regex: ".*"}}]
                      http_service:
                        # The default of 200 ms is too short for a session's refresh.
                        server_uri: {uri: "http://gateway.gateway.svc:4181", cluster: gateway, timeout: 15s}
                        path_prefix: /service/default/app/envoy
                        authorization_response:
                          # Add those of gateway/identity-headers. The last two are the client's,
                          # less the gateway's own cookies and tokens.
                          allowed_upstream_headers:
                            patterns: [{exact: x-forwarded-user}, {exact: x-forwarded-email}, {exact: x-forwarded-groups}, {exact: x-forwarded-machine}, {exact: x-forwarded-client-id}, {exact: x-assertion}, {exact: cookie}, {exact: authorization}]
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  clusters:
    - name: gateway
      type: STRICT_DNS
      load_assignment:
        cluster_name: gateway
        endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: gateway.gateway.svc, port_value: 4181}}}}]}]
    - name: app
      type: STRICT_DNS
      load_assignment:
        cluster_name: app
        endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: app.default.svc, port_value: 8080}}}}]}]
