//! Which AWS identity to use.

use schemars::JsonSchema;
use serde::Deserialize;

/// Credentials come from AWS's own chain: the environment, a profile, a web identity token, the container or the instance.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
pub struct AwsConfig {
    /// Such as `eu-west-1`. Default: that of `AWS_REGION`, or of the profile.
    pub region: Option<String>,
    /// A profile of the shared config files. Default: that of `AWS_PROFILE`.
    pub profile: Option<String>,
    /// A role to assume with those credentials, as for another account.
    pub role_arn: Option<String>,
}

impl AwsConfig {
    /// Why this cannot work, as far as that is known without asking AWS.
    pub(super) fn fault(&self) -> Option<&'static str> {
        let is_region = |region: &str| {
            region.contains('-') && region.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        };
        if !cfg!(feature = "aws") {
            Some("this semroute was built without the Cargo feature `aws`")
        } else if self.region.as_deref().is_some_and(|region| !is_region(region)) {
            Some("`region` is the code of an AWS region, such as eu-west-1")
        } else if self.role_arn.as_deref().is_some_and(|arn| !(arn.starts_with("arn:") && arn.contains(":role/"))) {
            Some("`roleArn` looks like arn:aws:iam::123456789012:role/NAME")
        } else {
            None
        }
    }
}
