# The demo's Services. Edit an annotation and save: it takes effect at once.
#
# A Service that you add also needs an EndpointSlice, which a cluster would write for its pods.
# To send it to the Hello app, copy that app's slice from endpoints.yaml, beside this file,
# and change both "hello" in the copy to your Service's name. For an app of your own, also change the port.
apiVersion: v1
kind: Service
metadata:
  name: hello
  annotations:
    gateway/prefix: /hello
    gateway/strip-prefix: "true"
    gateway/identity-headers: X-Assertion=assertion
    gateway/title: Hello
    gateway/description: A prefix route. It shows what the app is told of you.
spec:
  ports: [{port: 80}]
---
apiVersion: v1
kind: Service
metadata:
  name: wiki
  annotations:
    gateway/subdomain: wiki
    gateway/title: Wiki
    gateway/description: A subdomain route, with no second sign-in.
spec:
  ports: [{port: 80}]
---
apiVersion: v1
kind: Service
metadata:
  name: status
  annotations:
    gateway/prefix: /status
    gateway/auth: none
    gateway/title: Status
    gateway/description: A public route.
spec:
  ports: [{port: 80}]
---
apiVersion: v1
kind: Service
metadata:
  name: admin
  annotations:
    gateway/prefix: /admin
    gateway/allow-groups: ops
    gateway/title: Admin
    gateway/description: Only for the group ops.
spec:
  ports: [{port: 80}]
---
apiVersion: v1
kind: Service
metadata:
  name: clock
  annotations:
    gateway/prefix: /clock
    gateway/title: Clock
    gateway/description: A WebSocket, which closes when you sign out.
spec:
  ports: [{port: 80}]
---
apiVersion: v1
kind: Service
metadata:
  name: inside
  annotations:
    gateway/prefix: /inside
    gateway/tunnel: "true"
    gateway/title: Tunnel
    gateway/description: A TCP port behind sign-in, as for a database. Try it with curl.
spec:
  ports: [{port: 80}]
---
apiVersion: v1
kind: Service
metadata:
  name: slow
  annotations:
    gateway/prefix: /slow
    gateway/timeout: 2s
    gateway/title: Slow
    gateway/description: An app that never answers, with a timeout of 2 seconds.
spec:
  ports: [{port: 80}]
---
apiVersion: v1
kind: Service
metadata:
  name: payroll
  annotations:
    gateway/prefix: /payroll
    gateway/allow-groups: ops
    gateway/require-acr: mfa
    gateway/max-auth-age: 10m
    gateway/identity-headers: X-Assertion=assertion
    gateway/title: Payroll
    gateway/description: For the group ops, with a second factor in the last 10 minutes.
spec:
  ports: [{port: 80}]
---
apiVersion: v1
kind: Service
metadata:
  name: designs
  annotations:
    gateway/prefix: /designs
    gateway/allow-groups: staff
    gateway/grants: contractors:casey=GRANT_END
    gateway/title: Designs
    gateway/description: For the group staff, and for one contractor until a grant ends.
spec:
  ports: [{port: 80}]
