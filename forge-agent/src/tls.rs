//! The TLS setup of every HTTPS client in the workspace.

/// The variables that name extra CA certificates to Python's, Node's and curl's clients.
#[cfg(feature = "http")]
pub(crate) const AUTHORITY_VARIABLES: [&str; 4] =
    ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"];

/// Makes ring the process's rustls provider, unless it has one. It reads no certificates.
///
/// Where a build holds both ring and aws-lc, rustls panics in any client that is made before one is
/// chosen. A suite's `main!` calls this, so that adding the harness can't do that to an agent.
/// Without the `http` feature it does nothing.
pub fn install_tls_provider() {
    #[cfg(feature = "http")]
    if rustls::crypto::CryptoProvider::get_default().is_none() {
        // It fails only if another thread was quicker.
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but builds much faster"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
    }
}

/// A client that trusts the system's CA certificates, those in the files that the usual variables
/// name, and those in `files`.
///
/// A file or a certificate that can't be read is skipped, as in Node: such variables are set for a
/// whole machine, and a stale one should not stop calls that never needed it.
#[cfg(feature = "http")]
pub fn https_client(files: &[std::path::PathBuf]) -> reqwest::ClientBuilder {
    use rustls::pki_types::{CertificateDer, pem::PemObject};

    install_tls_provider();
    let named = AUTHORITY_VARIABLES.iter().filter_map(std::env::var_os).map(Into::into);
    let files: std::collections::BTreeSet<_> = named.chain(files.iter().cloned()).collect();
    let pems = files.iter().filter_map(|file| {
        std::fs::read(file)
            .inspect_err(|error| tracing::warn!(?file, %error, "can't read certificates"))
            .ok()
    });
    let usable = pems
        .flat_map(|pem| CertificateDer::pem_slice_iter(&pem).flatten().collect::<Vec<_>>())
        .filter(|certificate| rustls::RootCertStore::empty().add(certificate.clone()).is_ok())
        .flat_map(|certificate| reqwest::Certificate::from_der(&certificate));
    reqwest::Client::builder().tls_certs_merge(usable)
}
