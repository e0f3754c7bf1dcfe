{{- /*
Two releases of one class would each publish every annotated Service, to different people.
Helm refuses to own an object twice, so the names here hold the class and not the release.
*/ -}}
{{- $class := include "gateway.class" . -}}
{{- $name := print "gateway-class-" $class -}}
{{- $advice := "Give this release a class of its own, such as class=contractors, and put that in gateway/class on its Services" -}}
# For the record of contested hosts. Its name also keeps a second release of this class out of the namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gateway.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [gateway-claims-{{ $class }}], verbs: [get, list, watch, update]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [gateway-settings-{{ $class }}], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gateway.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "gateway.account" . }}, namespace: {{ .Release.Namespace | quote }}}
{{- if ne .Values.mode "namespace" }}
{{- /* Only until the class is this release's. After that, a tenant's Role must not stop an upgrade. */ -}}
{{- $holder := dig "metadata" "annotations" dict (lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" $name) -}}
{{- if or (ne (get $holder "meta.helm.sh/release-name") .Release.Name) (ne (get $holder "meta.helm.sh/release-namespace") .Release.Namespace) -}}
{{- range (lookup "rbac.authorization.k8s.io/v1" "Role" "" "").items -}}
{{- $release := dig "metadata" "labels" "app.kubernetes.io/instance" "" . -}}
{{- if and (eq .metadata.name $name) (or (ne .metadata.namespace $.Release.Namespace) (ne $release $.Release.Name)) -}}
{{- fail (printf "the release %s/%s has the class %q. %s" .metadata.namespace $release $class $advice) -}}
{{- end -}}
{{- end -}}
{{- end }}
---
# It grants nothing. Its name keeps out a second release of this class that reads every namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "gateway.labels" . | nindent 4 }}
{{- if .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy" }}
---
# Whoever installs in namespace mode may have no right to see that ClusterRole, so the API server refuses them.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "gateway.labels" . | nindent 4 }}
spec:
  matchConstraints:
    objectSelector:
      matchLabels: {gateway.internal/class: {{ quote $class }}}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [services], operations: [CREATE]}
      - {apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [CREATE]}
      - {apiGroups: [rbac.authorization.k8s.io], apiVersions: [v1], resources: [roles], operations: [CREATE]}
  validations:
    - expression: {{ printf "request.namespace == '%s' && object.metadata.labels['app.kubernetes.io/instance'] == '%s'" .Release.Namespace .Release.Name | quote }}
      message: {{ printf "the release %s/%s has the class %q. %s" .Release.Namespace .Release.Name $class $advice | quote }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "gateway.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
{{- end }}
