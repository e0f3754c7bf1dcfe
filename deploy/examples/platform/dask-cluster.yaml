# A Service as Dask's controller makes one for each cluster. Give these
# annotations to the controller, as its common_annotations.
apiVersion: v1
kind: Service
metadata:
  name: dask-0123456789abcdef0123456789abcdef
  labels:
    gateway.dask.org/cluster: 0123456789abcdef0123456789abcdef
  annotations:
    gateway/prefix.dashboard: /gateway/clusters/{namespace}.{label:gateway.dask.org/cluster}
    gateway/port.dashboard: dashboard
    gateway/strip-prefix.dashboard: "true"
    gateway/title.dashboard: Dask dashboard
    gateway/listener.scheduler: dask
    gateway/sni.scheduler: daskgateway-{namespace}.{label:gateway.dask.org/cluster}
    gateway/port.scheduler: scheduler
    gateway/auth.scheduler: none
spec:
  clusterIP: None
  selector: {app: dask-0123456789abcdef0123456789abcdef}
  ports:
    - {name: scheduler, port: 8786}
    - {name: dashboard, port: 8787}
    - {name: api, port: 8788}
