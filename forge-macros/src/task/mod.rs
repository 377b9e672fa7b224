//! `#[task]`, in stages: read the options, check the function, expand.

mod assertions;
mod options;

use options::{CaseSource, TaskOptions};
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Error, Expr, ExprLit, ItemFn, Lit, Meta, Result, Type, ext::IdentExt, spanned::Spanned};

use crate::function;

pub fn expand(options: TokenStream, function: ItemFn) -> Result<TokenStream> {
    let options = options::parse(options)?;
    options::check(&options, &function)?;
    generate(&options, function)
}

/// Renames the function, registers it, and gives its name to a `#[test]` function. That test gives
/// the task a Run button in rust-analyzer. rustc drops it under `harness = false`, and if that line
/// is missing the test fails and says so.
fn generate(options: &TaskOptions, mut function: ItemFn) -> Result<TokenStream> {
    let ignored = optional(take_ignore(&mut function)?);
    let ident = function.sig.ident.clone();
    let name = ident.unraw().to_string();
    function.sig.ident = format_ident!("__forge_task_{name}");

    let tags = &options.tags;
    let [critical, must_pass, held_out] =
        [&options.critical, &options.must_pass, &options.held_out].map(Option::is_some);
    let weight = options.weight.unwrap_or(1.0);
    let pass_mark = optional(options.pass_mark);
    let timeout = optional(options.timeout.map(|time| {
        let (seconds, nanos) = (time.as_secs(), time.subsec_nanos());
        quote!(::std::time::Duration::new(#seconds, #nanos))
    }));
    let assertions::CheckSource { assertions, conditions } =
        assertions::find(function.block.to_token_stream());
    let body = body(options, &function);
    let source = quote_spanned!(ident.span()=> ::forge_harness::__source!());

    Ok(quote! {
        #[allow(non_snake_case)]
        #function

        #[test]
        fn #ident() {
            ::forge_harness::__private::needs_own_harness(::std::env!("CARGO_CRATE_NAME"));
        }

        ::forge_harness::__private::submit! {
            ::forge_harness::__private::TaskFn {
                module: ::std::module_path!(),
                name: #name,
                source: #source,
                ignored: #ignored,
                critical: #critical,
                must_pass: #must_pass,
                held_out: #held_out,
                tags: &[#(#tags),*],
                weight: #weight,
                pass_mark: #pass_mark,
                timeout: #timeout,
                assertions: #assertions,
                conditions: #conditions,
                body: #body,
            }
        }
    })
}

fn body(options: &TaskOptions, function: &ItemFn) -> TokenStream {
    let parameters = function::parameters(&function.sig);
    let lend = matches!(parameters[0], Type::Reference(_)).then(|| quote!(&));
    let finish = |arguments| {
        let call = function::call(&function.sig, arguments);
        quote_spanned! {function::output_span(&function.sig)=>
            ::forge_harness::__private::task_output(#call?)
        }
    };
    let Some(cases) = &options.cases else {
        let finish = finish(quote!(#lend __trial));
        return quote! {
            ::forge_harness::__private::TaskBody::Single(|__trial| {
                ::std::boxed::Box::pin(async move { #finish })
            })
        };
    };
    let (row, lend_row) = function::owned(parameters[1]);
    let finish = finish(quote!(#lend __trial, #lend_row __case));
    let load = load(cases, options);
    let rows =
        quote_spanned!(parameters[1].span()=> ::forge_harness::__private::row_loader::<#row>());
    quote! {{
        const __FORGE_ROWS: ::forge_harness::__private::RowLoader<#row> = #rows;
        ::forge_harness::__private::TaskBody::PerRow {
            load: &|__root| #load,
            run: &|__trial, __row| ::std::boxed::Box::pin(async move {
                let __case = __FORGE_ROWS.parse(__row)?;
                #finish
            }),
        }
    }}
}

fn load(cases: &CaseSource, options: &TaskOptions) -> TokenStream {
    let rows = quote!(__FORGE_ROWS);
    match cases {
        CaseSource::Files(pattern) => {
            let encoding = optional(options.encoding.as_ref());
            quote!(#rows.load(__root, #pattern, #encoding))
        }
        CaseSource::List(list) => quote_spanned!(list.span()=> #rows.list(#list)),
        CaseSource::Function(function) => quote_spanned! {function.span()=>
            #rows.list(::forge_harness::__outcome!(#function())?)
        },
    }
}

/// Removes `#[ignore]`, and returns its reason, which may be empty.
fn take_ignore(function: &mut ItemFn) -> Result<Option<String>> {
    let ignore = function.attrs.extract_if(.., |attr| attr.path().is_ident("ignore")).last();
    let reason = ignore.map(|ignore| match &ignore.meta {
        Meta::Path(_) => Ok(String::new()),
        Meta::NameValue(pair)
            if let Expr::Lit(ExprLit { lit: Lit::Str(reason), .. }) = &pair.value =>
        {
            Ok(reason.value())
        }
        _ => Err(Error::new_spanned(&ignore, r#"write `#[ignore]` or `#[ignore = "why"]`"#)),
    });
    reason.transpose()
}

fn optional(value: Option<impl ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(::std::option::Option::Some(#value)),
        None => quote!(::std::option::Option::None),
    }
}
