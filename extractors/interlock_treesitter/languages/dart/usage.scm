[(identifier) (type_identifier) (identifier_dollar_escaped)] @reference
(_ (_) @receiver . (selector [(unconditional_assignable_selector (identifier) @member) (conditional_assignable_selector (identifier) @member)]))
(_ (_) @receiver . [(unconditional_assignable_selector (identifier) @member) (conditional_assignable_selector (identifier) @member)])
(cascade_selector (identifier) @member) @receiver
(_ (type_identifier) @receiver . "." . [(identifier) (type_identifier)] @member)
(constructor_param (identifier) @member)
(super_formal_parameter (identifier) @ignore)
(label (identifier) @ignore)

(_ [(identifier) @callee (selector (_ (identifier) @callee))] . (selector (argument_part (arguments) @arguments)))
(const_object_expression (type_identifier) @callee . (type_arguments)? . (arguments) @arguments (#match? @callee "^_?[A-Z]"))
(named_argument (label (identifier) @name)) @argument.keyword

(_ [(method_signature) (function_signature)] @function . (function_body) @end)
[(declaration) (function_expression)] @function
(formal_parameter (identifier) @local)
(formal_parameter (type_identifier) @type . (identifier) @local)
(initialized_variable_definition name: (_) @local)
(initialized_variable_definition (type_identifier) @type . name: (_) @local)
(for_loop_parts name: (_) @local)
(catch_parameters (identifier) @local)
(variable_pattern (identifier) @local)
(type_parameter . (type_identifier) @local)

(block (local_variable_declaration (initialized_variable_definition name: (_) @unique.variable))) @within
(arguments (named_argument (label (identifier) @unique.argument))) @within
