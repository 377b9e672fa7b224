//! Refuses a task whose options, attributes or parameters don't fit together.

use syn::{Error, ItemFn, Result, Type};

use super::options::{CaseSource, TaskOptions};
use crate::function;

pub fn check(options: &TaskOptions, function: &ItemFn) -> Result<()> {
    check_options(options)?;
    check_attributes(function)?;
    check_parameters(options, function)
}

fn check_options(options: &TaskOptions) -> Result<()> {
    if let (Some(_), Some(must_pass)) = (&options.critical, &options.must_pass) {
        let message = "choose one: `critical` allows no failed trial, `must_pass` allows flakes";
        return Err(Error::new_spanned(must_pass, message));
    }
    match (&options.encoding, &options.cases) {
        (None, _) | (_, Some(CaseSource::Files(_))) => Ok(()),
        (Some(encoding), _) => Err(Error::new_spanned(
            encoding,
            r#"`encoding` is for files, and needs `cases = "path"`"#,
        )),
    }
}

fn check_attributes(function: &ItemFn) -> Result<()> {
    for attribute in &function.attrs {
        let Some(last) = attribute.path().segments.last() else { continue };
        let message = match last.ident.to_string().as_str() {
            "test" => "a task is a test already; remove this attribute",
            "should_panic" => "a task can't be `should_panic`; use `not(..)` or `t.ensure(..)`",
            _ => continue,
        };
        return Err(Error::new_spanned(attribute, message));
    }
    Ok(())
}

fn check_parameters(options: &TaskOptions, function: &ItemFn) -> Result<()> {
    let signature = &function.sig;
    let (name, inputs) = (&signature.ident, &signature.inputs);
    if name == "verdict" {
        return Err(Error::new_spanned(name, "`verdict` is the harness's own test; rename this"));
    }
    Err(match (&function::parameters(signature)[..], &options.cases) {
        ([], _) => Error::new_spanned(name, "a task takes the trial first: `t: Trial`"),
        ([trial, ..], _) if !is_trial(trial) => {
            Error::new_spanned(trial, "a task takes the trial first: `t: Trial`")
        }
        ([_], None) | ([_, _], Some(_)) => return Ok(()),
        ([_], Some(_)) => Error::new_spanned(
            inputs,
            "a task with `cases` takes the row too: `t: Trial, case: Case`",
        ),
        ([_, _], None) => Error::new_spanned(
            &inputs[1],
            r#"nothing fills this parameter; add `cases = "path"` to `#[task]`"#,
        ),
        _ => Error::new_spanned(&inputs[2], "a task takes the trial and one row, no more"),
    })
}

fn is_trial(ty: &Type) -> bool {
    match ty {
        Type::Reference(reference) => is_trial(&reference.elem),
        ty => function::is_named(ty, "Trial"),
    }
}
