//! The options of the last `install`, which the next one keeps.
//!
//! To forget `--dry-run`, `--region` or the ServiceAccount's role would change what the operator does in AWS.

use windlass_api::names::SYSTEM_NAMESPACE;
use windlass_engine::{
    Cluster, GroupKind, Object,
    cluster::FIELD_MANAGER,
    object::{list, text},
};

use crate::{Error, OPERATOR, Options, deployment, options::RESERVED_FLAGS, usage};

const SERVICE_ACCOUNT: GroupKind = GroupKind::known("", "ServiceAccount");

/// Adds the settings of the installed operator that the options do not mention. Gives a warning that names them.
pub async fn keep(cluster: &Cluster, options: &mut Options) -> Result<Option<String>, Error> {
    let Some(live) = usage::operator(cluster).await? else {
        return Ok(None);
    };
    let account = usage::get(cluster, SERVICE_ACCOUNT, SYSTEM_NAMESPACE, OPERATOR).await?;
    let mut kept = keep_flags(&live, options);
    kept.extend(keep_environment(&live, options));
    kept.extend(keep_certificate(&live, options));
    kept.extend(keep_annotations(&account.unwrap_or_default(), options));
    Ok((!kept.is_empty()).then(|| {
        let kept = kept.join(", ");
        format!("the operator keeps {kept} from the last install; --reset-options drops what is not repeated")
    }))
}

fn flag_name(argument: &str) -> Option<&str> {
    argument.strip_prefix("--")?.split('=').next()
}

/// A flag that is given replaces all earlier uses of that flag.
fn keep_flags(live: &Object, options: &mut Options) -> Vec<String> {
    let given = options.operator_flags.clone();
    let (mut kept, mut is_kept) = (Vec::new(), false);
    let arguments = list(&deployment::container_of(live)["args"]);
    for argument in arguments.iter().map(text) {
        if let Some(name) = flag_name(argument) {
            is_kept = !RESERVED_FLAGS.contains(&name)
                && given.iter().all(|it| flag_name(it) != Some(name));
            kept.extend(is_kept.then(|| format!("--{name}")));
        }
        (options.operator_flags).extend(is_kept.then(|| argument.to_owned()));
    }
    kept.dedup();
    kept
}

fn keep_environment(live: &Object, options: &mut Options) -> Vec<String> {
    let (container, given) = (deployment::container_of(live), options.environment());
    let mut kept = Vec::new();
    for variable in list(&container["env"]) {
        let name = text(&variable["name"]);
        if variable["valueFrom"].is_null() && !given.contains_key(name) {
            let value = text(&variable["value"]).to_owned();
            options.operator_env.push((name.to_owned(), value));
            kept.push(format!("the variable {name}"));
        }
    }
    // Their order decides which key wins, so those that are given replace them all.
    if options.operator_env_from.is_empty() {
        let sources = list(&container["envFrom"]).iter();
        for secret in sources.filter_map(|it| it["secretRef"]["name"].as_str()) {
            options.operator_env_from.push(secret.to_owned());
            kept.push(format!("the variables of Secret {secret}"));
        }
    }
    kept
}

fn keep_certificate(live: &Object, options: &mut Options) -> Option<String> {
    let is_unset = options.serves_webhook() && options.webhook_cert_secret.is_none();
    let secret = deployment::certificate_of(live).filter(|_| is_unset)?;
    options.webhook_cert_secret = Some(secret.to_owned());
    Some(format!("the certificate of Secret {secret}"))
}

/// Only those that `install` wrote: a cloud or OpenShift adds its own.
fn keep_annotations(account: &Object, options: &mut Options) -> Vec<String> {
    let (given, mut kept) = (options.account_annotations(), Vec::new());
    let entries = account.managed_fields().iter();
    let own = entries.filter(|it| it["manager"] == FIELD_MANAGER);
    let fields = own.filter_map(|it| it["fieldsV1"]["f:metadata"]["f:annotations"].as_object());
    for key in fields.flatten().filter_map(|(it, _)| it.strip_prefix("f:")) {
        if let Some(value) = account.annotation(key)
            && !given.contains_key(key)
            && !key.starts_with("windlass.dev/")
        {
            (options.service_account_annotation).push((key.to_owned(), value.to_owned()));
            kept.push(format!("the annotation {key} of its ServiceAccount"));
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Controllers;

    fn options(certificate: Option<&str>, variables: &[(&str, &str)], flags: &str) -> Options {
        Options {
            controllers: Controllers::defaults(),
            image: "windlass".to_owned(),
            operator_env: Vec::from_iter(variables.iter().map(|it| (it.0.into(), it.1.into()))),
            operator_env_from: Vec::new(),
            service_account_annotation: Vec::new(),
            webhook_cert_secret: certificate.map(str::to_owned),
            operator_flags: flags.split(' ').map(str::to_owned).collect(),
        }
    }

    #[test]
    fn what_is_given_wins_and_the_rest_stays() {
        let live = deployment::deployment(&options(
            Some("tls"),
            &[("A", "1"), ("B", "2")],
            "--tag a=1 --dry-run --tag=b=2 --region x",
        ));
        let mut next = options(None, &[("B", "3")], "--tag c=3");
        assert_eq!(keep_flags(&live, &mut next), ["--dry-run", "--region"]);
        assert_eq!(
            next.operator_flags.join(" "),
            "--tag c=3 --dry-run --region x"
        );
        assert_eq!(keep_environment(&live, &mut next), ["the variable A"]);
        assert_eq!(Vec::from_iter(next.environment().into_values()), ["1", "3"]);
        keep_certificate(&live, &mut next).unwrap();
        assert_eq!(next.webhook_cert_secret.unwrap(), "tls");
    }
}
