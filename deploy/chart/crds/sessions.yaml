apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sessions.gateway.internal
spec:
  group: gateway.internal
  scope: Namespaced
  names: {plural: sessions, singular: session, kind: Session, listKind: SessionList}
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: User, type: string, jsonPath: .spec.user}
        - {name: Expires, type: string, jsonPath: .spec.expires}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: One sign-in at the gateway. Deleting it signs that person out.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [user, expires, sealed]
              properties:
                user: {type: string}
                expires: {type: string, format: date-time}
                sealed:
                  description: The identity and the provider's tokens, encrypted with the cookie secret.
                  type: string
