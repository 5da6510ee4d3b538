; The definition is the declaration around this declarator: see `declarators` in the profile.
(function_declarator declarator: (identifier) @name parameters: (_) @parameters) @header @definition.function
(declaration declarator: [(function_declarator) (pointer_declarator)]) @repeatable
(variadic_parameter) @parameter.rest
