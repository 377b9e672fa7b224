//! Checks and calls the function under an attribute.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::{
    Error, FnArg, GenericParam, Item, ItemFn, Result, ReturnType, Safety, Signature, Type,
    spanned::Spanned,
};

/// Parses the item as a callable function, and passes it to `expand`. On bad input the item is
/// still emitted, so that one mistake gives one error.
pub fn expand(
    item: proc_macro::TokenStream,
    expand: impl FnOnce(ItemFn) -> Result<TokenStream>,
) -> proc_macro::TokenStream {
    let item = TokenStream::from(item);
    let expanded = parse(item.clone()).and_then(expand).unwrap_or_else(|error| {
        let error = error.into_compile_error();
        quote!(#error #[allow(dead_code, unused_attributes)] #item)
    });
    expanded.into()
}

fn parse(item: TokenStream) -> Result<ItemFn> {
    let function = match syn::parse2(item)? {
        Item::Fn(function) => function,
        other => return Err(Error::new(start_of(&other), "this attribute goes on a function")),
    };
    let mut generics = function.sig.generics.params.iter();
    if let Some(generic) = generics.find(|generic| !matches!(generic, GenericParam::Lifetime(_))) {
        return Err(Error::new_spanned(generic, "the harness can't call a generic function"));
    }
    if let Safety::Unsafe(keyword) = &function.sig.safety {
        return Err(Error::new_spanned(keyword, "the harness can't call an unsafe function"));
    }
    for input in &function.sig.inputs {
        match input {
            FnArg::Receiver(receiver) => {
                return Err(Error::new_spanned(receiver, "the harness can't call a method"));
            }
            FnArg::Typed(input) => check_parameter(ungrouped(&input.ty))?,
        }
    }
    Ok(function)
}

fn check_parameter(ty: &Type) -> Result<()> {
    let message = match ty {
        Type::ImplTrait(_) => "name a type here, not `impl Trait`",
        Type::Reference(reference) if reference.mutability.is_some() => {
            "take this by value or by `&`, not by `&mut`"
        }
        _ => return Ok(()),
    };
    Err(Error::new_spanned(ty, message))
}

/// Strips the invisible group that wraps a type from a `macro_rules` fragment.
fn ungrouped(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungrouped(&group.elem),
        ty => ty,
    }
}

fn start_of(item: &Item) -> Span {
    item.to_token_stream().into_iter().next().map_or_else(Span::call_site, |token| token.span())
}

/// Refuses options on an attribute that has none.
pub fn no_options(options: &TokenStream) -> Result<()> {
    if options.is_empty() {
        return Ok(());
    }
    Err(Error::new_spanned(options, "this attribute takes no options"))
}

/// The types of the parameters.
pub fn parameters(signature: &Signature) -> Vec<&Type> {
    let typed = signature.inputs.iter().filter_map(|input| match input {
        FnArg::Typed(input) => Some(ungrouped(&input.ty)),
        FnArg::Receiver(_) => None,
    });
    typed.collect()
}

/// The span for an error about the function's return type.
pub fn output_span(signature: &Signature) -> Span {
    match &signature.output {
        ReturnType::Type(_, output) => output.span(),
        ReturnType::Default => signature.ident.span(),
    }
}

/// Whether `ty` is a path that ends in `name`.
pub fn is_named(ty: &Type, name: &str) -> bool {
    match ungrouped(ty) {
        Type::Path(ty) => ty.path.segments.last().is_some_and(|last| last.ident == name),
        _ => false,
    }
}

/// A call of the function, for use inside an async block. It works whether or not the function is
/// async or returns a `Result`, and evaluates to a `Result<_, UserCodeError>`.
pub fn call(signature: &Signature, arguments: TokenStream) -> TokenStream {
    let name = &signature.ident;
    let call = match signature.asyncness {
        Some(_) => quote!(#name(#arguments).await),
        None => quote!(::forge_harness::__private::blocking(|| #name(#arguments))),
    };
    quote_spanned!(output_span(signature)=> ::forge_harness::__outcome!(#call))
}

/// The owned type to deserialize for a parameter, and the `&` to pass it with if it is borrowed.
pub fn owned(parameter: &Type) -> (TokenStream, Option<TokenStream>) {
    let Type::Reference(reference) = parameter else {
        return (parameter.to_token_stream(), None);
    };
    let owned = match &*reference.elem {
        Type::Slice(slice) => {
            let item = &slice.elem;
            quote!(::std::vec::Vec<#item>)
        }
        text if is_named(text, "str") => quote!(::std::string::String),
        other => other.to_token_stream(),
    };
    (owned, Some(quote!(&)))
}

/// Source code as text that formatting does not change: without commas and brackets, which rustfmt
/// adds and removes.
pub fn normalized(code: TokenStream) -> String {
    let word = |token| match token {
        TokenTree::Group(group) => normalized(group.stream()),
        TokenTree::Punct(punct) if punct.as_char() == ',' => String::new(),
        other => format!(" {other}"),
    };
    code.into_iter().map(word).collect()
}
