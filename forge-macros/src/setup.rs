//! `#[setup]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::{Error, GenericArgument, ItemFn, PathArguments, Result, ReturnType, Type, ext::IdentExt};

use crate::function;

/// Renames the function, and gives its name to an accessor for its result.
pub fn expand(options: TokenStream, mut function: ItemFn) -> Result<TokenStream> {
    function::no_options(&options)?;
    if let Some(input) = function.sig.inputs.first() {
        return Err(Error::new_spanned(input, "a set-up function takes no parameters"));
    }
    let value = match &function.sig.output {
        ReturnType::Default => quote!(()),
        ReturnType::Type(_, output) => match success_of(output) {
            opaque @ Type::ImplTrait(_) => {
                return Err(Error::new_spanned(opaque, "name a type here, not `impl Trait`"));
            }
            value => quote!(#value),
        },
    };
    let (ident, visibility) = (function.sig.ident.clone(), function.vis.clone());
    let docs: Vec<_> = function.attrs.extract_if(.., |attr| attr.path().is_ident("doc")).collect();
    let name = ident.unraw().to_string();
    let cell = format_ident!("__FORGE_{}", name.to_uppercase());
    function.sig.ident = format_ident!("__forge_setup_{name}", span = ident.span());
    let call = function::call(&function.sig, quote!());
    let cell_type =
        quote_spanned!(function::output_span(&function.sig)=> ::std::sync::OnceLock<#value>);
    Ok(quote! {
        #function

        static #cell: #cell_type = ::std::sync::OnceLock::new();

        #(#docs)*
        #[allow(dead_code)]
        #[track_caller]
        #visibility fn #ident() -> &'static #value {
            ::forge_harness::__private::setup_value(&#cell, #name)
        }

        ::forge_harness::__private::submit! {
            ::forge_harness::__private::SetupFn {
                name: #name,
                source: ::forge_harness::__source!(),
                run: || ::std::boxed::Box::pin(async {
                    #call.map(|value| drop(#cell.set(value)))
                }),
            }
        }
    })
}

/// The `T` of a `Result<T>`, or the type itself.
fn success_of(output: &Type) -> &Type {
    if let Type::Path(path) = output
        && let Some(last) = path.path.segments.last()
        && last.ident == "Result"
        && let PathArguments::AngleBracketed(generics) = &last.arguments
        && let Some(GenericArgument::Type(success)) = generics.args.first()
    {
        return success;
    }
    output
}
