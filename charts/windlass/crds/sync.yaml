---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    windlass.dev/revision: "2"
  name: syncs.windlass.dev
spec:
  group: windlass.dev
  names:
    kind: Sync
    plural: syncs
    singular: sync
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
    - jsonPath: .status.fetchedRevision
      name: Revision
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A Git or OCI source that Windlass follows, and stores as the blueprint of the
          same name.
        properties:
          spec:
            description: A source that Windlass follows. Its name is that of the blueprint.
            properties:
              adopt:
                description: >-
                  Take over objects and Helm releases that exist, and a running Flux, as
                  `windlass up --adopt` does.
                type: boolean
              decryption:
                description: The keys for files that SOPS has encrypted.
                nullable: true
                properties:
                  secretRef:
                    description: A Secret with the keys, under the names that Flux uses, such as `age.agekey`.
                    properties:
                      name:
                        description: Its name.
                        maxLength: 253
                        minLength: 1
                        type: string
                      namespace:
                        description: "Its namespace. Default: windlass-system."
                        type: string
                    required:
                    - name
                    type: object
                required:
                - secretRef
                type: object
              defaultServiceAccount:
                description: >-
                  The service account of each Kustomization and HelmRelease that names none, in
                  its own namespace.
                type: string
              env:
                description: The context of a Windsor project, as `windlass up --env` gives it.
                type: string
              interval:
                description: "How often each source is polled. Default: 1m."
                nullable: true
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              namespace:
                description: "The namespace of objects that name none, as `windlass up -n` gives it. Default: default."
                type: string
              notifications:
                description: Who is told when a revision becomes ready, fails or needs approval.
                items:
                  description: >-
                    A service that is told of transitions. The fields are those of Flux's Provider
                    and Alert.
                  properties:
                    address:
                      description: >-
                        Its URL, unless the Secret has the key `address`. For a commit status it is
                        that of the repository.
                      type: string
                    certSecretRef:
                      description: A Secret with `ca.crt`.
                      nullable: true
                      properties:
                        name:
                          description: Its name.
                          maxLength: 253
                          minLength: 1
                          type: string
                        namespace:
                          description: "Its namespace. Default: windlass-system."
                          type: string
                      required:
                      - name
                      type: object
                    channel:
                      description: The channel to post in.
                      type: string
                    eventSeverity:
                      description: "`info` for every transition, or `error` for failures alone. Default: info."
                      pattern: ^(info|error)?$
                      type: string
                    secretRef:
                      description: A Secret with `address`, `token` or `headers`.
                      nullable: true
                      properties:
                        name:
                          description: Its name.
                          maxLength: 253
                          minLength: 1
                          type: string
                        namespace:
                          description: "Its namespace. Default: windlass-system."
                          type: string
                      required:
                      - name
                      type: object
                    type:
                      description: The kind of service, such as `generic`, `slack`, `github` or `gitlab`.
                      type: string
                    username:
                      description: The name to post under.
                      type: string
                  required:
                  - type
                  type: object
                maxItems: 32
                type: array
              path:
                description: "The folder or file in the source, which may be anything that `windlass up` reads. Default: its root."
                type: string
              set:
                additionalProperties:
                  type: string
                description: >-
                  Variables or values, as `windlass up --set` gives them. Whoever can read Syncs
                  can read them.
                type: object
              source:
                description: The repository or the artifact.
                properties:
                  certSecretRef:
                    description: A Secret with `ca.crt`, or with `tls.crt` and `tls.key`.
                    nullable: true
                    properties:
                      name:
                        description: Its name.
                        maxLength: 253
                        minLength: 1
                        type: string
                      namespace:
                        description: "Its namespace. Default: windlass-system."
                        type: string
                    required:
                    - name
                    type: object
                  insecure:
                    description: The registry speaks plain HTTP.
                    type: boolean
                  ref:
                    description: "What to follow. Default: the repository's default branch, or the tag `latest`."
                    nullable: true
                    properties:
                      branch:
                        description: A Git branch.
                        type: string
                      commit:
                        description: The full id of a Git commit.
                        type: string
                      digest:
                        description: The digest of an OCI artifact.
                        type: string
                      name:
                        description: A Git ref such as `refs/pull/7/head`.
                        type: string
                      semver:
                        description: A range of versions, of which the highest tag is taken.
                        type: string
                      tag:
                        description: A Git or OCI tag.
                        type: string
                    type: object
                  secretRef:
                    description: A Secret with the credentials, under the keys that Flux uses.
                    nullable: true
                    properties:
                      name:
                        description: Its name.
                        maxLength: 253
                        minLength: 1
                        type: string
                      namespace:
                        description: "Its namespace. Default: windlass-system."
                        type: string
                    required:
                    - name
                    type: object
                  url:
                    description: >-
                      An `https://`, `http://`, `ssh://` or `oci://` URL. One with a password is
                      refused.
                    maxLength: 2048
                    minLength: 1
                    type: string
                required:
                - url
                type: object
              suspend:
                description: Nothing is fetched or stored. The operator goes on healing what was stored.
                type: boolean
              timeout:
                description: "How long one fetch may take. Default: 1m."
                nullable: true
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              webhook:
                description: A webhook that has the sources polled at once.
                nullable: true
                properties:
                  secretRef:
                    description: >-
                      A Secret whose key `token` signs each request, as GitHub does, or is sent with
                      it, as GitLab does.
                    properties:
                      name:
                        description: Its name.
                        maxLength: 253
                        minLength: 1
                        type: string
                      namespace:
                        description: "Its namespace. Default: windlass-system."
                        type: string
                    required:
                    - name
                    type: object
                required:
                - secretRef
                type: object
            required:
            - source
            type: object
          status:
            description: >-
              How far a Sync has come. A revision is the full id of a commit, or the digest
              of an artifact.
            nullable: true
            properties:
              blocker:
                description: The first thing that keeps the fetched revision from being ready.
                nullable: true
                properties:
                  component:
                    description: The Component, if it is about one.
                    type: string
                  message:
                    description: The cause in a sentence.
                    type: string
                  reason:
                    description: The cause in one word.
                    type: string
                required:
                - message
                - reason
                type: object
              conditions:
                description: "`Ready`, and `Reconciling` or `Stalled` while they hold."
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
              fetchedRevision:
                description: The revision that the source had when it last answered.
                type: string
              format:
                default: 0
                description: The version of this status's format.
                format: uint32
                minimum: 0.0
                type: integer
              held:
                description: The deletions that wait for `windlass approve`.
                nullable: true
                properties:
                  deletions:
                    description: What would be deleted.
                    items:
                      description: >-
                        An object or a Component that the files have dropped, and that stays until
                        somebody consents.
                      properties:
                        component:
                          description: The Component that has it.
                          type: string
                        object:
                          description: >-
                            The object, as `<namespace>_<name>_<group>_<Kind>`. Without one, the Component
                            itself would be deleted.
                          type: string
                        reason:
                          description: Why it needs consent.
                          type: string
                      required:
                      - component
                      - reason
                      type: object
                    type: array
                  revision:
                    description: The revision to name in `windlass approve`.
                    type: string
                required:
                - deletions
                - revision
                type: object
              history:
                description: The last ten revisions, the newest first.
                items:
                  description: One revision that was fetched.
                  properties:
                    outcome:
                      description: "How far it came: `Progressing`, `Ready`, or the reason of its failure."
                      type: string
                    revision:
                      description: The revision.
                      type: string
                    time:
                      description: When it was first seen.
                      format: date-time
                      type: string
                  required:
                  - outcome
                  - revision
                  - time
                  type: object
                type: array
              lastHandledRequest:
                description: >-
                  The value of the annotation `windlass.dev/requested-at` that was last answered
                  with a poll.
                type: string
              observedGeneration:
                description: The generation that the conditions describe.
                format: int64
                nullable: true
                type: integer
              readyRevision:
                description: The last revision at which every Component was ready.
                type: string
              sources:
                description: >-
                  The sources that are polled. The first is the Sync's own, and the others are
                  named by its files.
                items:
                  description: The last poll of one source.
                  properties:
                    failingSince:
                      description: Since when its polls fail, if they do.
                      format: date-time
                      nullable: true
                      type: string
                    revision:
                      description: The revision that it had when it last answered.
                      type: string
                    source:
                      description: Its URL and ref, without credentials.
                      type: string
                  required:
                  - source
                  type: object
                type: array
              storedRevision:
                description: The last revision whose Components were stored.
                type: string
              unbuilt:
                description: >-
                  The Components whose files cannot be built. They keep what an earlier revision
                  gave them.
                items:
                  description: What keeps a revision from being ready.
                  properties:
                    component:
                      description: The Component, if it is about one.
                      type: string
                    message:
                      description: The cause in a sentence.
                      type: string
                    reason:
                      description: The cause in one word.
                      type: string
                  required:
                  - message
                  - reason
                  type: object
                type: array
              webhookPath:
                description: The path of the webhook that the spec asks for.
                type: string
            type: object
        required:
        - spec
        title: Sync
        type: object
        x-kubernetes-validations:
        - message: "the name is that of a blueprint: at most 63 characters, and no dot"
          rule: self.metadata.name.size() <= 63 && !self.metadata.name.contains('.')
    served: true
    storage: true
    subresources:
      status: {}
