# GitLab webhooks.
wrappers:
  - id: gitlab
    attributes:
      type:
        - {join: [{const: com.gitlab.}, data.object_kind, {const: .}, [data.object_attributes.action, data.object_attributes.status]]}
        - {join: [{const: com.gitlab.}, [data.object_kind, data.event_name]]}
      source: [data.repository.homepage, data.project.web_url, header.X-Gitlab-Instance]
      id: header.Idempotency-Key
      subject: [data.object_attributes.iid, data.object_attributes.id, data.checkout_sha]
      # GitLab writes a time in several ways.
      time: &time
        from: [data.object_attributes.finished_at, data.object_attributes.updated_at]
        time: ["%Y-%m-%d %H:%M:%S%.f %z", "%Y-%m-%dT%H:%M:%S%.f%z"]

mappings:
  - id: gitlab-opened
    match:
      type: com.gitlab.merge_request.open
    concept: delivery:event/change-opened
    relation: exactMatch
    bind:
      provider: {const: gitlab}
      repository: [data.project.path_with_namespace, data.object_attributes.target.path_with_namespace]
      changeId: data.object_attributes.iid
      number: data.object_attributes.iid
      title: data.object_attributes.title
      sourceBranch: data.object_attributes.source_branch
      targetBranch: data.object_attributes.target_branch
      url: data.object_attributes.url
      time: *time

  - id: gitlab-reopened
    match:
      type: com.gitlab.merge_request.reopen
    concept: delivery:event/change-reopened
    relation: exactMatch
    bind:
      provider: {const: gitlab}
      repository: [data.project.path_with_namespace, data.object_attributes.target.path_with_namespace]
      changeId: data.object_attributes.iid
      number: data.object_attributes.iid
      title: data.object_attributes.title
      sourceBranch: data.object_attributes.source_branch
      targetBranch: data.object_attributes.target_branch
      url: data.object_attributes.url
      time: *time

  - id: gitlab-merged
    match:
      type: com.gitlab.merge_request.merge
    concept: delivery:event/change-merged
    relation: exactMatch
    bind:
      provider: {const: gitlab}
      repository: [data.project.path_with_namespace, data.object_attributes.target.path_with_namespace]
      changeId: data.object_attributes.iid
      number: data.object_attributes.iid
      title: data.object_attributes.title
      sourceBranch: data.object_attributes.source_branch
      targetBranch: data.object_attributes.target_branch
      url: data.object_attributes.url
      time: *time
      commit: data.object_attributes.merge_commit_sha

  - id: gitlab-abandoned
    match:
      type: com.gitlab.merge_request.close
    concept: delivery:event/change-abandoned
    relation: exactMatch
    justification: Unlike GitHub's closed, this is never a merge.
    bind:
      provider: {const: gitlab}
      repository: [data.project.path_with_namespace, data.object_attributes.target.path_with_namespace]
      changeId: data.object_attributes.iid
      number: data.object_attributes.iid
      title: data.object_attributes.title
      sourceBranch: data.object_attributes.source_branch
      targetBranch: data.object_attributes.target_branch
      url: data.object_attributes.url
      time: *time

  - id: gitlab-pipeline-succeeded
    match:
      type: com.gitlab.pipeline.success
    concept: delivery:event/pipeline-succeeded
    relation: exactMatch
    bind:
      provider: {const: gitlab}
      repository: data.project.path_with_namespace
      pipeline: data.object_attributes.name
      runId: data.object_attributes.id
      ref: data.object_attributes.ref
      commit: data.object_attributes.sha
      url: data.object_attributes.url
      time: *time

  - id: gitlab-pipeline-failed
    match:
      type: com.gitlab.pipeline.failed
    concept: delivery:event/pipeline-failed
    relation: exactMatch
    bind:
      provider: {const: gitlab}
      repository: data.project.path_with_namespace
      pipeline: data.object_attributes.name
      runId: data.object_attributes.id
      ref: data.object_attributes.ref
      commit: data.object_attributes.sha
      url: data.object_attributes.url
      time: *time

  - id: gitlab-pipeline-cancelled
    match:
      type: com.gitlab.pipeline.canceled
    concept: delivery:event/pipeline-cancelled
    relation: exactMatch
    bind:
      provider: {const: gitlab}
      repository: data.project.path_with_namespace
      pipeline: data.object_attributes.name
      runId: data.object_attributes.id
      ref: data.object_attributes.ref
      commit: data.object_attributes.sha
      url: data.object_attributes.url
      time: *time
