(class_specifier name: (_) @name body: (_)) @definition.class
(_ (base_class_clause [(type_identifier) (qualified_identifier) (template_type)] @base)) @derived
(namespace_definition name: (_) @name) @definition.namespace
(alias_declaration name: (_) @name) @definition.type
(field_declaration declarator: (reference_declarator (field_identifier) @name)) @definition.field

; The definition is the declaration around this declarator: see `declarators` in the profile.
(function_declarator
  declarator: [
    (identifier) @name
    (destructor_name) @name
    (operator_name) @name
    (qualified_identifier
      scope: (_) @owner
      name: [(identifier) (destructor_name) (operator_name)] @name)
    (qualified_identifier
      name: (qualified_identifier scope: (_) @owner name: [(identifier) (destructor_name) (operator_name)] @name))
    (qualified_identifier
      name: (qualified_identifier
        name: (qualified_identifier scope: (_) @owner name: [(identifier) (destructor_name) (operator_name)] @name)))
  ]
  parameters: (_) @parameters) @header @definition.function
(function_declarator declarator: (field_identifier) @name parameters: (_) @parameters) @header @definition.function
(declaration declarator: [(function_declarator) (pointer_declarator) (reference_declarator)]) @repeatable
(field_declaration declarator: [(function_declarator) (pointer_declarator) (reference_declarator)]) @repeatable

(optional_parameter_declaration declarator: (_)? @name) @parameter.plain @optional
[(variadic_parameter_declaration) "..."] @parameter.rest

((access_specifier) @private_from (#eq? @private_from "private"))
((access_specifier) @public_from (#not-eq? @public_from "private"))
(class_specifier body: (field_declaration_list "{" @private_from))
