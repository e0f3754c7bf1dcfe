# The provider. It must be public, or no one could sign in.
apiVersion: v1
kind: Service
metadata:
  name: keycloak
  annotations:
    gateway/prefix: /auth
    gateway/auth: none
    gateway/title: Account
spec:
  selector: {app: keycloak}
  ports: [{name: main, port: 8080}]
---
# The hub, and the apps below, do their own sign-in.
apiVersion: v1
kind: Service
metadata:
  name: hub
  annotations:
    gateway/exact: /
    gateway/prefix: /hub, /user, /services
    gateway/auth: none
    gateway/timeout: 5m
    gateway/title: JupyterHub
spec:
  selector: {app: hub}
  ports: [{name: main, port: 8000}]
---
# Keeps its prefix.
apiVersion: v1
kind: Service
metadata:
  name: conda-store
  annotations:
    gateway/prefix: /conda-store
    gateway/auth: none
    gateway/title: Environments
spec:
  selector: {app: conda-store}
  ports: [{name: main, port: 5000}]
---
# Keeps its prefix.
apiVersion: v1
kind: Service
metadata:
  name: grafana
  annotations:
    gateway/prefix: /monitoring
    gateway/auth: none
    gateway/title: Monitoring
spec:
  selector: {app: grafana}
  ports: [{name: main, port: 3000}]
---
# Sees paths without its prefix.
apiVersion: v1
kind: Service
metadata:
  name: argo
  annotations:
    gateway/prefix: /argo
    gateway/strip-prefix: "true"
    gateway/auth: none
    gateway/title: Workflows
spec:
  selector: {app: argo}
  ports: [{name: main, port: 2746}]
---
# Sees paths without its prefix. The clusters' dashboards nest under it.
apiVersion: v1
kind: Service
metadata:
  name: dask-gateway
  annotations:
    gateway/prefix: /gateway
    gateway/strip-prefix: "true"
    gateway/auth: none
    gateway/title: Dask Gateway
spec:
  selector: {app: dask-gateway}
  ports: [{name: main, port: 8000}]
---
# TCP on port 8022.
apiVersion: v1
kind: Service
metadata:
  name: ssh
  annotations:
    gateway/listener: ssh
    gateway/auth: none
spec:
  selector: {app: ssh}
  ports: [{name: main, port: 8022}]
---
# TCP on port 8023.
apiVersion: v1
kind: Service
metadata:
  name: sftp
  annotations:
    gateway/listener: sftp
    gateway/auth: none
spec:
  selector: {app: sftp}
  ports: [{name: main, port: 8023}]
---
# HTTPS on port 9080.
apiVersion: v1
kind: Service
metadata:
  name: minio
  annotations:
    gateway/listener: minio
    gateway/auth: none
    gateway/title: Object storage
spec:
  selector: {app: minio}
  ports: [{name: main, port: 9000}]
