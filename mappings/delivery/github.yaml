# GitHub webhooks. The event's name is in a header only, so the record needs the request's headers.
wrappers:
  - id: github
    attributes:
      type:
        - {join: [{const: com.github.}, header.X-GitHub-Event, {const: .}, [data.action, data.ref_type]]}
        - {join: [{const: com.github.}, header.X-GitHub-Event]}
      # Never `sender.url`, which names a person: `source` stays on every copy.
      source: [data.repository.url, data.organization.url, {const: "https://github.com"}]
      id: header.X-GitHub-Delivery
      subject: [data.number, data.issue.number, data.workflow.name, data.ref]
      time: [data.pull_request.updated_at, data.issue.updated_at, data.workflow_run.updated_at]

mappings:
  - id: github-opened
    match:
      type: com.github.pull_request.opened
    concept: delivery:event/change-opened
    relation: exactMatch
    bind:
      provider: {const: github}
      repository: data.repository.full_name
      changeId: [data.number, data.pull_request.number]
      number: [data.number, data.pull_request.number]
      title: data.pull_request.title
      sourceBranch: data.pull_request.head.ref
      targetBranch: data.pull_request.base.ref
      url: data.pull_request.html_url
      time: data.pull_request.created_at

  - id: github-reopened
    match:
      type: com.github.pull_request.reopened
    concept: delivery:event/change-reopened
    relation: exactMatch
    bind:
      provider: {const: github}
      repository: data.repository.full_name
      changeId: [data.number, data.pull_request.number]
      number: [data.number, data.pull_request.number]
      title: data.pull_request.title
      sourceBranch: data.pull_request.head.ref
      targetBranch: data.pull_request.base.ref
      url: data.pull_request.html_url
      time: data.pull_request.updated_at

  - id: github-merged
    match:
      type: com.github.pull_request.closed
      data.pull_request.merged: true
    concept: delivery:event/change-merged
    relation: exactMatch
    justification: Only `merged` tells. An unmerged pull request has a merge_commit_sha too, from a test merge.
    bind:
      provider: {const: github}
      repository: data.repository.full_name
      changeId: [data.number, data.pull_request.number]
      number: [data.number, data.pull_request.number]
      title: data.pull_request.title
      sourceBranch: data.pull_request.head.ref
      targetBranch: data.pull_request.base.ref
      url: data.pull_request.html_url
      time: data.pull_request.merged_at
      commit: data.pull_request.merge_commit_sha

  - id: github-abandoned
    match:
      type: com.github.pull_request.closed
      data.pull_request.merged: false
    concept: delivery:event/change-abandoned
    relation: exactMatch
    bind:
      provider: {const: github}
      repository: data.repository.full_name
      changeId: [data.number, data.pull_request.number]
      number: [data.number, data.pull_request.number]
      title: data.pull_request.title
      sourceBranch: data.pull_request.head.ref
      targetBranch: data.pull_request.base.ref
      url: data.pull_request.html_url
      time: data.pull_request.closed_at

  - id: github-run-succeeded
    match:
      type: com.github.workflow_run.completed
      data.workflow_run.conclusion: success
    concept: delivery:event/pipeline-succeeded
    relation: exactMatch
    bind:
      provider: {const: github}
      repository: data.repository.full_name
      pipeline: [data.workflow.name, data.workflow_run.name]
      runId: data.workflow_run.id
      ref: data.workflow_run.head_branch
      commit: data.workflow_run.head_sha
      url: data.workflow_run.html_url
      time: data.workflow_run.updated_at

  - id: github-run-failed
    match:
      type: com.github.workflow_run.completed
      data.workflow_run.conclusion: [failure, timed_out, startup_failure]
    concept: delivery:event/pipeline-failed
    relation: exactMatch
    bind:
      provider: {const: github}
      repository: data.repository.full_name
      pipeline: [data.workflow.name, data.workflow_run.name]
      runId: data.workflow_run.id
      ref: data.workflow_run.head_branch
      commit: data.workflow_run.head_sha
      url: data.workflow_run.html_url
      time: data.workflow_run.updated_at

  - id: github-run-cancelled
    match:
      type: com.github.workflow_run.completed
      data.workflow_run.conclusion: cancelled
    concept: delivery:event/pipeline-cancelled
    relation: exactMatch
    bind:
      provider: {const: github}
      repository: data.repository.full_name
      pipeline: [data.workflow.name, data.workflow_run.name]
      runId: data.workflow_run.id
      ref: data.workflow_run.head_branch
      commit: data.workflow_run.head_sha
      url: data.workflow_run.html_url
      time: data.workflow_run.updated_at

  - id: github-ping
    match: {type: com.github.ping}
    ignore: true
    justification: Sent when a webhook is set up.
