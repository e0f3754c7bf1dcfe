apiVersion: v2
name: gateway
description: A Kubernetes ingress with sign-in built in
type: application
version: 0.1.0
appVersion: dev
