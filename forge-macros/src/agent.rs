//! `#[baseline]`, `#[candidate]` and `#[variant]`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{
    Error, Ident, ItemFn, Result, ReturnType, Signature, Type, ext::IdentExt, spanned::Spanned,
};

use crate::function::{self, is_named};

pub fn expand(role: &str, options: TokenStream, function: ItemFn) -> Result<TokenStream> {
    function::no_options(&options)?;
    let signature = &function.sig;
    if let Some(extra) = signature.inputs.iter().nth(1) {
        let message = "an agent takes one input; take `&Turn` for attachments, history and tools";
        return Err(Error::new_spanned(extra, message));
    }
    if matches!(signature.output, ReturnType::Default) {
        let message = "this function returns nothing; return the answer, or an `impl Agent`";
        return Err(Error::new_spanned(&signature.ident, message));
    }
    let form = match function::parameters(signature).first() {
        Some(input) => function_form(signature, input),
        None => builder_form(signature),
    };
    let role = Ident::new(role, Span::call_site());
    let name = signature.ident.unraw().to_string();
    let definition = function::normalized(function.block.to_token_stream());
    Ok(quote! {
        #function

        ::forge_harness::__private::submit! {
            ::forge_harness::__private::AgentFn {
                role: ::forge_harness::__private::AgentRole::#role,
                name: #name,
                source: ::forge_harness::__source!(),
                definition: #definition,
                form: #form,
            }
        }
    })
}

fn builder_form(signature: &Signature) -> TokenStream {
    let call = function::call(signature, quote!());
    let erase = quote_spanned! {function::output_span(signature)=>
        ::forge_harness::__private::erase(#call?)
    };
    quote! {
        ::forge_harness::__private::AgentForm::Builder(&|| ::std::boxed::Box::pin(async { #erase }))
    }
}

fn function_form(signature: &Signature, input: &Type) -> TokenStream {
    let (bare, lend) = function::owned(input);
    let pointee = match input {
        Type::Reference(reference) => &*reference.elem,
        input => input,
    };
    let value = match (is_named(pointee, "Turn"), is_named(pointee, "str"), &lend) {
        (true, _, Some(_)) => quote!(__turn),
        (true, _, None) => quote!(__turn.clone()),
        (_, true, _) => quote!(__turn.text()),
        _ if is_named(pointee, "String") => quote!(#lend __turn.text().to_owned()),
        _ => {
            quote_spanned!(input.span()=> #lend ::forge_harness::__private::input::<#bare>(__turn)?)
        }
    };
    let call = function::call(signature, quote!(__input));
    let reply = quote_spanned! {function::output_span(signature)=>
        ::forge_harness::__private::reply(#call?)
    };
    quote! {
        ::forge_harness::__private::AgentForm::Function(|__turn| ::std::boxed::Box::pin(async move {
            let __input = #value;
            #reply
        }))
    }
}
