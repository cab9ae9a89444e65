---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    windlass.dev/revision: "3"
  name: components.windlass.dev
spec:
  group: windlass.dev
  names:
    kind: Component
    plural: components
    singular: component
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A set of objects that Windlass applies, awaits and removes as one.
        properties:
          spec:
            description: A set of objects that is applied, awaited and removed as one.
            properties:
              cleanup:
                description: A hook that runs to completion before the objects are deleted.
                nullable: true
                properties:
                  objects:
                    description: The objects, typically a Job and its permissions.
                    items:
                      properties:
                        apiVersion:
                          description: The API group and version.
                          pattern: ^([a-z0-9.-]+/)?[a-zA-Z0-9]+$
                          type: string
                        kind:
                          description: The kind.
                          pattern: ^[a-zA-Z0-9-]+$
                          type: string
                        metadata:
                          description: The metadata, with the namespace if the kind has one.
                          properties:
                            name:
                              description: The name.
                              minLength: 1
                              type: string
                          required:
                          - name
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - apiVersion
                      - kind
                      - metadata
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  timeout:
                    description: "How long they may take. Default: 30m."
                    nullable: true
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                type: object
              deleteTimeout:
                description: "How long a teardown may go without progress. Default: 30m."
                nullable: true
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              dependsOn:
                description: >-
                  Names of the Components that must be ready before this one starts, and that
                  outlive it.
                items:
                  maxLength: 63
                  minLength: 1
                  type: string
                maxItems: 10000
                type: array
              destroy:
                description: "False keeps the component and its record when the blueprint goes down. Default: true."
                nullable: true
                type: boolean
              destroyOnly:
                description: "The objects are a hook: not applied on the way up, but run before anything is torn down."
                nullable: true
                type: boolean
              drift:
                description: What counts as drift, and what the operator does about it.
                nullable: true
                properties:
                  ignore:
                    description: >-
                      Fields that are set when an object is created, and are others' to change from
                      then on.
                    items:
                      description: Fields to ignore, in the objects that match all that the rule gives.
                      properties:
                        group:
                          description: The API group.
                          nullable: true
                          type: string
                        kind:
                          description: The kind.
                          nullable: true
                          type: string
                        name:
                          description: The name.
                          nullable: true
                          type: string
                        namespace:
                          description: The namespace.
                          nullable: true
                          type: string
                        paths:
                          description: JSON pointers, in which `*` stands for any key or item.
                          items:
                            pattern: ^(/[^/]+)+$
                            type: string
                          minItems: 1
                          type: array
                      required:
                      - paths
                      type: object
                    type: array
                  mode:
                    description: What the operator does about drift.
                    enum:
                    - Repair
                    - Report
                    nullable: true
                    type: string
                  strict:
                    description: "Also remove what others add to the spec of a workload, to RBAC, and to the data of a ConfigMap. Default: false."
                    nullable: true
                    type: boolean
                type: object
              force:
                description: "Whether an object is deleted and made again when an immutable field changes. Default: false."
                nullable: true
                type: boolean
              formerDependsOn:
                description: >-
                  Earlier dependencies, which still order the deletion of objects that await
                  pruning. Written by `windlass up`.
                items:
                  type: string
                type: array
              healthCheckExprs:
                description: >-
                  CEL that decides when objects of a kind are ready, in place of the built-in
                  rules.
                items:
                  description: >-
                    CEL expressions over an object, tried in the order `inProgress`, `failed`,
                    `current`.
                  properties:
                    apiVersion:
                      description: The objects' API version. Only its group is compared.
                      type: string
                    current:
                      description: True when the object is ready.
                      type: string
                    failed:
                      description: True when the object has failed.
                      nullable: true
                      type: string
                    inProgress:
                      description: True while the object is on its way.
                      nullable: true
                      type: string
                    kind:
                      description: The objects' kind. Without it, every kind of the group.
                      nullable: true
                      type: string
                  required:
                  - apiVersion
                  - current
                  type: object
                type: array
              inferredDependsOn:
                description: >-
                  Dependencies that the objects imply, such as a custom resource on its CRD.
                  Written by `windlass up`.
                items:
                  description: A dependency that nobody declared.
                  properties:
                    name:
                      description: The name of the Component.
                      type: string
                    reason:
                      description: Which object needs which.
                      type: string
                  required:
                  - name
                  - reason
                  type: object
                type: array
              interval:
                description: How often the operator looks again although no watch has reported a change.
                nullable: true
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              inventory:
                description: "Every object that may exist: those declared and those that await pruning. Written by `windlass up`."
                items:
                  description: One object that may exist.
                  properties:
                    heir:
                      description: The Component that declares the object now. It is handed over, never pruned.
                      nullable: true
                      type: string
                    id:
                      description: "`<namespace>_<name>_<group>_<Kind>`."
                      pattern: ^[^_]*_.+_[^_]*_[^_]+$
                      type: string
                    inPayload:
                      description: The object is declared in the payload.
                      type: boolean
                    protected:
                      description: The object must never be deleted, whatever its live annotations say.
                      type: boolean
                    v:
                      description: The API version, without the group.
                      type: string
                  required:
                  - id
                  - v
                  type: object
                type: array
              inventoryRef:
                description: Stands in for an inventory that is too large for this record.
                nullable: true
                properties:
                  chunks:
                    description: How many Secrets hold it.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  digest:
                    description: The SHA-256 of the data before compression.
                    type: string
                required:
                - chunks
                - digest
                type: object
              managementState:
                description: What the operator does with a component's objects.
                enum:
                - Managed
                - Force
                - Unmanaged
                - Removed
                nullable: true
                type: string
              objects:
                description: "The objects. Do not put a Secret here: whoever can read Components could read it."
                items:
                  properties:
                    apiVersion:
                      description: The API group and version.
                      pattern: ^([a-z0-9.-]+/)?[a-zA-Z0-9]+$
                      type: string
                    kind:
                      description: The kind.
                      pattern: ^[a-zA-Z0-9-]+$
                      type: string
                    metadata:
                      description: The metadata, with the namespace if the kind has one.
                      properties:
                        name:
                          description: The name.
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - apiVersion
                  - kind
                  - metadata
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              origin:
                description: Where the component was declared. Written by `windlass up`.
                nullable: true
                properties:
                  component:
                    description: The component's name in its blueprint.
                    type: string
                  driver:
                    description: What applies the objects.
                    enum:
                    - Direct
                    - Flux
                    type: string
                  namespace:
                    description: The namespace that was given to objects without one. Unset if none needed it.
                    nullable: true
                    type: string
                  source:
                    description: The Git remote and the path inside it, else the folder.
                    type: string
                required:
                - component
                - driver
                - source
                type: object
              payload:
                description: Secrets, and whatever is too large for this record. Written by `windlass up`.
                nullable: true
                properties:
                  chunks:
                    description: How many Secrets hold it.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  digest:
                    description: The SHA-256 of the data before compression.
                    type: string
                required:
                - chunks
                - digest
                type: object
              prune:
                description: "Whether an object that is no longer declared is deleted. Default: true."
                nullable: true
                type: boolean
              retryInterval:
                description: "The longest pause between two tries of a failing request. Default: 2m."
                nullable: true
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              suspend:
                description: "The operator writes none of the objects and does not tear them down, and still reports how they are. Default: false."
                nullable: true
                type: boolean
              timeout:
                description: "How long the objects may take to become ready. Default: 5m, or 30m if one stands for cloud resources."
                nullable: true
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              variables:
                description: "Fills in the objects that are annotated `windlass.dev/template: \"true\"`."
                nullable: true
                properties:
                  defaults:
                    additionalProperties:
                      type: string
                    description: Used when no source has the variable.
                    type: object
                  from:
                    description: ConfigMaps and Secrets whose keys are variables. A later one wins.
                    items:
                      description: A ConfigMap or Secret whose keys are variables.
                      properties:
                        kind:
                          description: "`ConfigMap` or `Secret`."
                          enum:
                          - ConfigMap
                          - Secret
                          type: string
                        name:
                          description: Its name.
                          type: string
                        namespace:
                          description: Its namespace.
                          type: string
                        optional:
                          description: Whether to go on without it when it does not exist.
                          type: boolean
                      required:
                      - kind
                      - name
                      - namespace
                      type: object
                    type: array
                  unsetIsEmpty:
                    description: >-
                      A variable that nothing supplies is the empty string, instead of being waited
                      for.
                    type: boolean
                  values:
                    additionalProperties:
                      type: string
                    description: Used whatever the sources say.
                    type: object
                type: object
              wait:
                description: "Whether dependents wait until the objects are ready, and not just applied. Default: true."
                nullable: true
                type: boolean
            type: object
          status:
            description: What is known about a Component's objects.
            nullable: true
            properties:
              conditions:
                description: "`Ready`, `Available`, `Progressing` and `Degraded`, and `Reconciling` or `Stalled` while they hold."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              deletion:
                description: What an interrupted deletion needs in order to go on.
                properties:
                  claims:
                    description: UIDs of the claims that this component's StatefulSets generated.
                    items:
                      type: string
                    type: array
                  hook:
                    description: How far a hook has come.
                    enum:
                    - Started
                    - Completed
                    nullable: true
                    type: string
                  owners:
                    description: UIDs of deleted objects whose descendants are still awaited.
                    items:
                      type: string
                    type: array
                type: object
              inventory:
                description: The objects that were applied, or are about to be.
                items:
                  description: The last apply of one object.
                  properties:
                    completed:
                      description: A Job that completed. One that removes itself afterwards is not run again.
                      type: boolean
                    declared:
                      description: A digest of what was declared. It is keyed where that may be secret.
                      type: string
                    id:
                      description: "`<namespace>_<name>_<group>_<Kind>`."
                      pattern: ^[^_]*_.+_[^_]*_[^_]+$
                      type: string
                    live:
                      description: A digest of the values that Windlass's fields then had, keyed likewise.
                      type: string
                    replicas:
                      description: The number of replicas that it should have, if that is declared.
                      format: int64
                      nullable: true
                      type: integer
                    stamp:
                      description: The stamp of its last rollout, which it gets again if it is made again.
                      nullable: true
                      type: string
                    uid:
                      description: The UID that the server gave it.
                      type: string
                    v:
                      description: The API version, without the group.
                      type: string
                  required:
                  - id
                  - v
                  type: object
                type: array
              inventoryRef:
                description: Stands in for an inventory that is too large for this record.
                nullable: true
                properties:
                  chunks:
                    description: How many Secrets hold it.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  digest:
                    description: The SHA-256 of the data before compression.
                    type: string
                required:
                - chunks
                - digest
                type: object
              observedGeneration:
                description: The generation that the conditions describe.
                format: int64
                nullable: true
                type: integer
            type: object
        required:
        - spec
        title: Component
        type: object
        x-kubernetes-validations:
        - message: "the name must fit in a label: at most 63 characters"
          rule: self.metadata.name.size() <= 63
        - message: a Component cannot depend on itself
          rule: "!has(self.spec.dependsOn) || !(self.metadata.name in self.spec.dependsOn)"
    served: true
    storage: true
    subresources:
      status: {}
