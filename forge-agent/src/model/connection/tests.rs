//! Nothing here is sent: the addresses are only worked out.

use super::*;
use crate::Protocol;

/// The URL, and the headers that carry a key.
fn resolved(connection: &Connection, variables: &[(&str, &str)]) -> String {
    let variable = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
    let endpoint = connection.resolve("m", variable).unwrap();
    let keys = endpoint.headers.iter().filter(|(_, value)| value.is_sensitive());
    let keys: String =
        keys.map(|(name, value)| format!(" {name}: {}", value.to_str().unwrap())).collect();
    format!("{}{keys}", endpoint.url(connection.provider.unwrap_or_default().protocol().path()))
}

fn of(provider: Provider) -> Connection {
    Connection { provider: Some(provider), ..Connection::default() }
}

#[test]
fn each_provider_reads_its_usual_variables() {
    use Provider::*;
    let azure = ("AZURE_OPENAI_ENDPOINT", "https://a.example/");
    let expected: [(_, &[_], _); _] = [
        (
            OpenAi,
            &[("OPENAI_API_KEY", "k")],
            "https://api.openai.com/v1/responses authorization: Bearer k",
        ),
        (OpenAi, &[("OPENAI_BASE_URL", "http://h:8/x/?a=1")], "http://h:8/x/responses?a=1"),
        (
            Anthropic,
            &[("ANTHROPIC_API_KEY", "k")],
            "https://api.anthropic.com/v1/messages x-api-key: k",
        ),
        (
            Anthropic,
            &[("ANTHROPIC_BASE_URL", "http://h/x"), ("ANTHROPIC_AUTH_TOKEN", "t")],
            "http://h/x/v1/messages authorization: Bearer t",
        ),
        (
            Azure,
            &[azure, ("AZURE_OPENAI_API_KEY", "k")],
            "https://a.example/openai/v1/responses api-key: k",
        ),
        (
            Azure,
            &[azure, ("OPENAI_API_VERSION", "2024-10-21")],
            "https://a.example/openai/responses?api-version=2024-10-21",
        ),
        (Groq, &[("OPENAI_API_KEY", "k")], "https://api.groq.com/openai/v1/chat/completions"),
        (OpenRouter, &[], "https://openrouter.ai/api/v1/chat/completions"),
        (Ollama, &[("OLLAMA_HOST", "box")], "http://box:11434/v1/chat/completions"),
        (Ollama, &[("OLLAMA_HOST", "[::1]:9")], "http://[::1]:9/v1/chat/completions"),
    ];
    for (provider, variables, request) in expected {
        assert_eq!(resolved(&of(provider), variables), request);
    }
}

#[test]
fn azures_dated_api_has_the_deployment_in_the_path_of_a_chat() {
    let variable = |name: &str| match name {
        "AZURE_OPENAI_ENDPOINT" => Some("https://a.example".into()),
        "OPENAI_API_VERSION" => Some("2024-10-21".into()),
        _ => None,
    };
    let url = of(Provider::Azure).resolve("m", variable).unwrap().url(Protocol::Chat.path());
    assert_eq!(url.path(), "/openai/deployments/m/chat/completions");
}

#[test]
fn openais_key_goes_to_another_host_only_when_the_provider_is_named() {
    let variables = [("OPENAI_API_KEY", "k")];
    let mut connection = Connection {
        base: Some(Endpoint::new("https://other.example/v1")),
        ..Connection::default()
    };
    assert!(!resolved(&connection, &variables).contains("Bearer"));
    connection.provider = Some(Provider::OpenAi);
    assert!(resolved(&connection, &variables).ends_with("Bearer k"));
}

#[test]
fn a_missing_key_or_address_names_its_variable() {
    let groq = of(Provider::Groq);
    let error = groq.check_key(&groq.resolve("m", |_| None).unwrap()).unwrap_err();
    assert!(error.message().starts_with("GROQ_API_KEY is not set"), "{error}");
    let error = of(Provider::Azure).resolve("m", |_| None).unwrap_err();
    assert_eq!(error.message(), "AZURE_OPENAI_ENDPOINT is not set");
}
