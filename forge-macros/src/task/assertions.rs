//! Extracts a task's assertions and conditions from its source. At run time, a passing `assert!`
//! leaves no trace, and neither does what an `ensure` or a closure compares. Their source text is
//! the only way to detect that they were edited.

use proc_macro2::{TokenStream, TokenTree};

use crate::function;

/// Normalized source text. Each field is empty if the task has none.
#[derive(Default)]
pub struct CheckSource {
    pub assertions: String,
    /// The arguments of `ensure` and `custom`.
    pub conditions: String,
}

pub fn find(body: TokenStream) -> CheckSource {
    let mut found = CheckSource::default();
    search(body, &mut found);
    found
}

fn search(code: TokenStream, found: &mut CheckSource) {
    use TokenTree::{Group, Ident, Punct};

    let tokens: Vec<_> = code.into_iter().collect();
    for start in 0..tokens.len() {
        match &tokens[start..] {
            [Ident(name), Punct(bang), Group(arguments), ..]
                if bang.as_char() == '!' && asserts(&name.to_string()) =>
            {
                found.assertions += &format!("{name}{}", function::normalized(arguments.stream()));
            }
            [Ident(name), Group(arguments), ..] if name == "ensure" || name == "custom" => {
                found.conditions += &function::normalized(arguments.stream());
            }
            [Group(group), ..] => search(group.stream(), found),
            _ => {}
        }
    }
}

fn asserts(name: &str) -> bool {
    name == "panic" || name.starts_with("assert")
}

#[cfg(test)]
mod tests {
    use quote::quote;

    fn find(body: proc_macro2::TokenStream) -> String {
        super::find(body).assertions
    }

    #[test]
    fn conditions_are_found_apart() {
        let found = super::find(quote!(t.ensure("a", x == 1); t.check(r, custom("b", |r| r.ok));));
        assert_eq!(
            (&*found.conditions, &*found.assertions),
            (r#" "a" x = = 1 "b" | r | r . ok"#, "")
        );
    }

    #[test]
    fn nested_assertions_are_found_and_other_macros_are_not() {
        assert_eq!(find(quote!(println!("a"); let asserted = 1;)), "");
        assert_eq!(
            find(quote!(for x in y {
                std::assert_eq!(x, 1);
            })),
            "assert_eq x 1"
        );
    }

    #[test]
    fn formatting_changes_nothing_and_editing_does() {
        let plain = find(quote!(assert!(all(|x| x > 1));));
        assert_eq!(plain, find(quote!(assert!(all(|x| { x > 1 }),);)));
        assert_ne!(plain, find(quote!(assert!(all(|x| x > 0));)));
    }
}
