concepts:
  - id: delivery:event/change-opened
    notation: event.change-opened
    kind: event
    status: stable
    labels: {en: change opened}
    definition:
      en: A change to a repository was proposed for the first time. It may be a draft.
    expressions: {en: [pull request opened, merge request opened]}
    examples: {en: [A developer opens a pull request]}
    hardNegatives: {en: [issue opened, branch created, pull request reopened]}
    semanticConstraints: {doesNotImply: [delivery:event/change-merged]}
    contract: true
    properties:
      provider: {type: string, required: true, concept: delivery:property/provider, number: 1}
      repository: {type: string, concept: delivery:property/repository, number: 2}
      changeId: {type: string, required: true, concept: delivery:property/change-id, number: 3}
      number: {type: integer, concept: delivery:property/change-number, number: 4}
      title: {type: string, personal: true, concept: delivery:property/title, number: 5}
      sourceBranch: {type: string, personal: true, concept: delivery:property/source-branch, number: 6}
      targetBranch: {type: string, personal: true, concept: delivery:property/target-branch, number: 7}
      url: {type: string, personal: true, concept: delivery:property/url, number: 8}
      time: {type: timestamp, concept: delivery:property/time, number: 9}
    provenance: {text: model-written}

  - id: delivery:event/change-reopened
    notation: event.change-reopened
    kind: event
    status: stable
    labels: {en: change reopened}
    definition:
      en: An abandoned change was proposed again.
    expressions: {en: [pull request reopened, merge request reopened]}
    examples: {en: [A closed pull request is reopened]}
    hardNegatives: {en: [issue reopened, draft marked as ready]}
    semanticConstraints: {doesNotImply: [delivery:event/change-opened]}
    contract: true
    properties:
      provider: {type: string, required: true, concept: delivery:property/provider, number: 1}
      repository: {type: string, concept: delivery:property/repository, number: 2}
      changeId: {type: string, required: true, concept: delivery:property/change-id, number: 3}
      number: {type: integer, concept: delivery:property/change-number, number: 4}
      title: {type: string, personal: true, concept: delivery:property/title, number: 5}
      sourceBranch: {type: string, personal: true, concept: delivery:property/source-branch, number: 6}
      targetBranch: {type: string, personal: true, concept: delivery:property/target-branch, number: 7}
      url: {type: string, personal: true, concept: delivery:property/url, number: 8}
      time: {type: timestamp, concept: delivery:property/time, number: 9}
    provenance: {text: model-written}

  - id: delivery:event/change-merged
    notation: event.change-merged
    kind: event
    status: stable
    labels: {en: change merged}
    definition:
      en: A proposed change became part of its target branch.
    expressions: {en: [pull request merged, merge request merged]}
    examples: {en: [A maintainer squashes and merges a pull request]}
    hardNegatives: {en: [pull request approved, auto-merge enabled, commits pushed]}
    semanticConstraints: {doesNotImply: [delivery:event/pipeline-succeeded]}
    contract: true
    properties:
      provider: {type: string, required: true, concept: delivery:property/provider, number: 1}
      repository: {type: string, concept: delivery:property/repository, number: 2}
      changeId: {type: string, required: true, concept: delivery:property/change-id, number: 3}
      number: {type: integer, concept: delivery:property/change-number, number: 4}
      title: {type: string, personal: true, concept: delivery:property/title, number: 5}
      sourceBranch: {type: string, personal: true, concept: delivery:property/source-branch, number: 6}
      targetBranch: {type: string, personal: true, concept: delivery:property/target-branch, number: 7}
      url: {type: string, personal: true, concept: delivery:property/url, number: 8}
      time: {type: timestamp, concept: delivery:property/time, number: 9}
      commit: {type: string, concept: delivery:property/commit, number: 10}
    provenance: {text: model-written}

  - id: delivery:event/change-abandoned
    notation: event.change-abandoned
    kind: event
    status: stable
    labels: {en: change abandoned}
    definition:
      en: A proposed change was closed without being merged. It may be reopened.
    expressions: {en: [pull request closed without merging, merge request closed without merging]}
    examples: {en: [An author withdraws a pull request]}
    hardNegatives: {en: [issue closed as not planned, branch deleted]}
    semanticConstraints: {doesNotImply: [delivery:event/change-merged]}
    contract: true
    properties:
      provider: {type: string, required: true, concept: delivery:property/provider, number: 1}
      repository: {type: string, concept: delivery:property/repository, number: 2}
      changeId: {type: string, required: true, concept: delivery:property/change-id, number: 3}
      number: {type: integer, concept: delivery:property/change-number, number: 4}
      title: {type: string, personal: true, concept: delivery:property/title, number: 5}
      sourceBranch: {type: string, personal: true, concept: delivery:property/source-branch, number: 6}
      targetBranch: {type: string, personal: true, concept: delivery:property/target-branch, number: 7}
      url: {type: string, personal: true, concept: delivery:property/url, number: 8}
      time: {type: timestamp, concept: delivery:property/time, number: 9}
    provenance: {text: model-written}

  - id: delivery:event/pipeline-succeeded
    notation: event.pipeline-succeeded
    kind: event
    status: stable
    labels: {en: pipeline succeeded}
    definition:
      en: A whole run of a pipeline ended in success.
    expressions: {en: [workflow run succeeded, pipeline passed]}
    examples: {en: [Every required job of a run passes]}
    hardNegatives: {en: [one job succeeded, a run was skipped, a run completed]}
    semanticConstraints: {doesNotImply: [delivery:event/change-merged]}
    contract: true
    properties:
      provider: {type: string, required: true, concept: delivery:property/provider, number: 1}
      repository: {type: string, concept: delivery:property/repository, number: 2}
      pipeline: {type: string, concept: delivery:property/pipeline, number: 3}
      runId: {type: string, concept: delivery:property/run-id, number: 4}
      ref: {type: string, personal: true, concept: delivery:property/ref, number: 5}
      commit: {type: string, concept: delivery:property/commit, number: 6}
      url: {type: string, personal: true, concept: delivery:property/url, number: 7}
      time: {type: timestamp, concept: delivery:property/time, number: 8}
    provenance: {text: model-written}

  - id: delivery:event/pipeline-failed
    notation: event.pipeline-failed
    kind: event
    status: stable
    labels: {en: pipeline failed}
    definition:
      en: A whole run of a pipeline ended without success and was not cancelled. A step failed, time ran out, or the run could not start.
    expressions: {en: [workflow run failed, pipeline run failed]}
    examples: {en: [A test job fails the run, A run passes its time limit]}
    hardNegatives: {en: [one job failed, a run was cancelled, a run waits for approval]}
    semanticConstraints: {doesNotImply: [delivery:event/pipeline-cancelled]}
    contract: true
    properties:
      provider: {type: string, required: true, concept: delivery:property/provider, number: 1}
      repository: {type: string, concept: delivery:property/repository, number: 2}
      pipeline: {type: string, concept: delivery:property/pipeline, number: 3}
      runId: {type: string, concept: delivery:property/run-id, number: 4}
      ref: {type: string, personal: true, concept: delivery:property/ref, number: 5}
      commit: {type: string, concept: delivery:property/commit, number: 6}
      url: {type: string, personal: true, concept: delivery:property/url, number: 7}
      time: {type: timestamp, concept: delivery:property/time, number: 8}
    provenance: {text: model-written}

  - id: delivery:event/pipeline-cancelled
    notation: event.pipeline-cancelled
    kind: event
    status: stable
    labels: {en: pipeline cancelled}
    definition:
      en: A person or a rule stopped a run of a pipeline before it had a result.
    expressions: {en: [workflow run cancelled, pipeline canceled]}
    examples: {en: [A newer push cancels the run before it]}
    hardNegatives: {en: [a run timed out, a run was skipped]}
    semanticConstraints: {doesNotImply: [delivery:event/pipeline-failed]}
    contract: true
    properties:
      provider: {type: string, required: true, concept: delivery:property/provider, number: 1}
      repository: {type: string, concept: delivery:property/repository, number: 2}
      pipeline: {type: string, concept: delivery:property/pipeline, number: 3}
      runId: {type: string, concept: delivery:property/run-id, number: 4}
      ref: {type: string, personal: true, concept: delivery:property/ref, number: 5}
      commit: {type: string, concept: delivery:property/commit, number: 6}
      url: {type: string, personal: true, concept: delivery:property/url, number: 7}
      time: {type: timestamp, concept: delivery:property/time, number: 8}
    provenance: {text: model-written}

  - id: delivery:property/provider
    notation: property.provider
    kind: property
    status: stable
    labels: {en: delivery provider}
    definition:
      en: The product or standard that reported the event, one of github, gitlab, cdevents, tekton, codebuild and cloud-build.
    provenance: {text: model-written}

  - id: delivery:property/repository
    notation: property.repository
    kind: property
    status: stable
    labels: {en: repository}
    definition:
      en: The repository's full name on its host, such as acme/shop. For a change, it is the target repository.
    provenance: {text: model-written}

  - id: delivery:property/change-id
    notation: property.change-id
    kind: property
    status: stable
    labels: {en: change id}
    definition:
      en: What identifies a change within its repository. It is the number as text, where there is a number.
    provenance: {text: model-written}

  - id: delivery:property/change-number
    notation: property.change-number
    kind: property
    status: stable
    labels: {en: change number}
    definition:
      en: The number that people use for a change within its repository.
    provenance: {text: model-written}

  - id: delivery:property/title
    notation: property.title
    kind: property
    status: stable
    labels: {en: change title}
    definition:
      en: The one-line summary that a change's author gave it.
    provenance: {text: model-written}

  - id: delivery:property/source-branch
    notation: property.source-branch
    kind: property
    status: stable
    labels: {en: source branch}
    definition:
      en: The branch that holds the proposed commits.
    provenance: {text: model-written}

  - id: delivery:property/target-branch
    notation: property.target-branch
    kind: property
    status: stable
    labels: {en: target branch}
    definition:
      en: The branch that a change is to become part of.
    provenance: {text: model-written}

  - id: delivery:property/commit
    notation: property.commit
    kind: property
    status: stable
    labels: {en: commit}
    definition:
      en: The id of the commit that a merge produced, or that a pipeline ran on.
    provenance: {text: model-written}

  - id: delivery:property/pipeline
    notation: property.pipeline
    kind: property
    status: stable
    labels: {en: pipeline name}
    definition:
      en: The name of the pipeline, workflow or build project, which all its runs share.
    provenance: {text: model-written}

  - id: delivery:property/run-id
    notation: property.run-id
    kind: property
    status: stable
    labels: {en: run id}
    definition:
      en: The provider's id of one run of a pipeline. A retry may keep it.
    provenance: {text: model-written}

  - id: delivery:property/ref
    notation: property.ref
    kind: property
    status: stable
    labels: {en: branch or tag}
    definition:
      en: The short name of the branch or tag that a pipeline ran on.
    provenance: {text: model-written}

  - id: delivery:property/url
    notation: property.url
    kind: property
    status: stable
    labels: {en: web page}
    definition:
      en: The page at which a person sees the change or the run.
    provenance: {text: model-written}

  - id: delivery:property/time
    notation: property.time
    kind: property
    status: stable
    labels: {en: time of the event}
    definition:
      en: When the provider says that it happened.
    provenance: {text: model-written}
