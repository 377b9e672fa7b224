//! `#[tool]` turns `fn name(..)` into `fn name() -> Tool`, and keeps the original as `name::call`.

use std::{env, fs, mem, path::PathBuf};

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::{
    Attribute, Error, Expr, ExprLit, FnArg, Ident, ItemFn, Lit, LitStr, Meta, Pat, Path, Result,
    Type, ext::IdentExt, parse::Parser, parse_quote, spanned::Spanned,
};

use crate::function;

struct ToolParameter {
    name: String,
    doc: String,
    /// The type that is read from JSON.
    owned: TokenStream,
    /// Converts a variable of the `owned` type into the argument, such as by borrowing it.
    pass: fn(&Ident) -> TokenStream,
}

pub fn expand(options: TokenStream, mut function: ItemFn) -> Result<TokenStream> {
    let (mut name, mut home) = (function.sig.ident.unraw().to_string(), None::<Path>);
    syn::meta::parser(|option| {
        if option.path.is_ident("name") {
            name = option.value()?.parse::<LitStr>()?.value();
        } else if option.path.is_ident("crate") {
            home = Some(option.value()?.parse()?);
        } else {
            return Err(option.error("unknown option; a tool takes `name` and `crate`"));
        }
        Ok(())
    })
    .parse2(options)?;
    let home = home.unwrap_or_else(agent_crate);

    let ident = mem::replace(&mut function.sig.ident, format_ident!("call"));
    let description = doc(&function.attrs)?;
    if description.is_empty() {
        let message = "a tool needs a doc comment, which tells the model what it does";
        return Err(Error::new(ident.span(), message));
    }
    if !(1..=64).contains(&name.len())
        || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    {
        let message = "a tool's name is 1 to 64 ASCII letters, digits, `_` or `-`";
        return Err(Error::new(ident.span(), message));
    }
    let parameters = function.sig.inputs.iter_mut().map(parameter).collect::<Result<Vec<_>>>()?;

    let names = parameters.iter().map(|parameter| &parameter.name);
    let locals: Vec<_> =
        (0..parameters.len()).map(|place| format_ident!("argument{place}")).collect();
    let schemas = parameters.iter().map(|ToolParameter { name, doc, owned, .. }| {
        quote_spanned!(owned.span()=> .with::<#owned>(#name, #doc))
    });
    let values = parameters
        .iter()
        .map(|ToolParameter { name, owned, .. }| quote!(arguments.take::<#owned>(#name)?));
    let passed = parameters.iter().zip(&locals).map(|(parameter, local)| (parameter.pass)(local));
    let call = quote!(#ident::call(#(#passed),*));
    let private = quote!(#home::__private);
    let run = match function.sig.asyncness {
        Some(_) => quote!(#private::ToolOutput(#call.await).text()),
        None => quote!(#private::on_thread(move || #private::ToolOutput(#call).text()).await),
    };
    let visibility = &function.vis;
    Ok(quote! {
        #[doc = #description]
        #visibility fn #ident() -> #home::Tool {
            #[allow(unused_imports)]
            use #private::PlainOutput as _;
            static TOOL: ::std::sync::LazyLock<#home::Tool> = ::std::sync::LazyLock::new(|| {
                let schema = #private::Parameters::default() #(#schemas)* .schema();
                #[allow(unused_mut)]
                let run = |mut arguments: #private::ToolArguments| async move {
                    arguments.only(&[#(#names),*])?;
                    #(let #locals = #values;)*
                    #run
                };
                #home::Tool::new(#name, #description, schema, run)
            });
            ::std::clone::Clone::clone(&*TOOL)
        }

        #[doc = "Holds the function behind the tool of the same name."]
        #[allow(non_camel_case_types)]
        #visibility enum #ident {}

        impl #ident {
            #function
        }
    })
}

/// Reads a parameter and removes its doc comment, which Rust does not allow there.
fn parameter(input: &mut FnArg) -> Result<ToolParameter> {
    let FnArg::Typed(input) = input else {
        return Err(Error::new(input.span(), "a tool can't be a method"));
    };
    let Pat::Ident(pattern) = &*input.pat else {
        let message = "a tool's parameter needs a name for the model to use";
        return Err(Error::new(input.pat.span(), message));
    };
    let doc = doc(&input.attrs)?;
    input.attrs.retain(|attribute| !attribute.path().is_ident("doc"));
    let (owned, pass): (_, fn(&Ident) -> _) = match &*input.ty {
        ty @ Type::Reference(_) => (function::owned(ty).0, |local| quote!(&#local)),
        ty if quote!(#ty).to_string().replace(' ', "") == "Option<&str>" => (
            quote!(::std::option::Option<::std::string::String>),
            |local| quote!(#local.as_deref()),
        ),
        ty => (quote!(#ty), |local| quote!(#local)),
    };
    let name = pattern.ident.unraw().to_string().trim_start_matches('_').into();
    Ok(ToolParameter { name, doc, owned, pass })
}

fn doc(attributes: &[Attribute]) -> Result<String> {
    let mut lines = Vec::new();
    for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("doc")) {
        let Meta::NameValue(pair) = &attribute.meta else { continue };
        let Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) = &pair.value else {
            let message = "a tool's documentation has to be written out";
            return Err(Error::new(pair.value.span(), message));
        };
        let line = line.value();
        lines.push(line.strip_prefix(' ').unwrap_or(&line).to_owned());
    }
    Ok(lines.join("\n").trim().into())
}

/// The path of the agent crate: direct if the package's manifest names it, else through the
/// harness. The manifest is scanned by line, because a TOML parser here would delay every user's
/// build.
fn agent_crate() -> Path {
    let folder = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let manifest = fs::read_to_string(folder.join("Cargo.toml")).unwrap_or_default();
    let mut of_package = true;
    let direct = manifest.lines().filter_map(|line| line.split('#').next()).any(|line| {
        if let Some(table) = line.trim_start().strip_prefix('[') {
            of_package =
                !["workspace", "patch", "profile"].iter().any(|other| table.starts_with(other));
        }
        of_package && line.contains("forge-harness-agent")
    });
    if direct { parse_quote!(::forge_harness_agent) } else { parse_quote!(::forge_harness::agent) }
}
