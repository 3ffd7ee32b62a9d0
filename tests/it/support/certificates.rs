//! Certificates for servers and clients on the loopback address.

use openssl::{
    asn1::Asn1Time,
    ec::{EcGroup, EcKey},
    hash::MessageDigest,
    nid::Nid,
    pkey::{PKey, Private},
    x509::{
        X509, X509Name,
        extension::{BasicConstraints, SubjectAlternativeName},
    },
};

type Identity = (X509, PKey<Private>);

/// A CA, or with an issuer, a certificate for the loopback address.
pub fn certificate(name: &str, issuer: Option<&Identity>) -> anyhow::Result<Identity> {
    let key = PKey::from_ec_key(EcKey::generate(&*EcGroup::from_curve_name(Nid::X9_62_PRIME256V1)?)?)?;
    let mut subject = X509Name::builder()?;
    subject.append_entry_by_text("CN", name)?;
    let (subject, mut own) = (subject.build(), X509::builder()?);
    own.set_version(2)?;
    own.set_subject_name(&subject)?;
    own.set_issuer_name(issuer.map_or(&subject, |(issuer, _)| issuer.subject_name()))?;
    own.set_pubkey(&key)?;
    own.set_not_before(&*Asn1Time::from_unix(0)?)?;
    own.set_not_after(&*Asn1Time::days_from_now(1)?)?;
    own.append_extension(match issuer {
        Some(_) => SubjectAlternativeName::new().ip("127.0.0.1").build(&own.x509v3_context(None, None))?,
        None => BasicConstraints::new().critical().ca().build()?,
    })?;
    own.sign(issuer.map_or(&key, |(_, key)| key), MessageDigest::sha256())?;
    Ok((own.build(), key))
}
