[(name) (variable_name)] @reference
(variable_name (name) @ignore)
(namespace_name (name) @ignore)
(qualified_name (name) @ignore)
(_ object: (_) @receiver name: (name) @member)
(scoped_call_expression scope: (_) @receiver name: (name) @member)
(scoped_property_access_expression scope: (_) @receiver name: (variable_name (name) @member))
(scoped_property_access_expression name: (_) @ignore)
((class_constant_access_expression . (_) @receiver (name) @member .) (#not-eq? @member "class"))
(property_element name: (_) @ignore)
(property_promotion_parameter name: (variable_name (name) @member @binds))
((assignment_expression left: (member_access_expression object: (_) @_this name: (name) @binds)) (#eq? @_this "$this"))

(function_call_expression function: (name) @callee arguments: (_) @arguments)
(_ name: (name) @callee arguments: (_) @arguments)
(object_creation_expression (name) @callee (arguments) @arguments)
(argument name: (_) @name @ignore) @argument.keyword
[(argument (variadic_unpacking)) (variadic_placeholder)] @argument.spread

[(function_definition) (method_declaration) (anonymous_function) (arrow_function)] @function
(formal_parameters (_ name: (variable_name) @local))
(formal_parameters (_ type: (named_type) @type name: (variable_name) @local))
(assignment_expression left: [(variable_name) @local (subscript_expression . (variable_name) @local)])
(assignment_expression left: (variable_name) @local right: (object_creation_expression . (name) @type))
(reference_assignment_expression left: (variable_name) @local)
(foreach_statement "as" . [(variable_name) @local (pair (variable_name) @local)])
(list_literal (variable_name) @local)
(by_ref (variable_name) @local)
(catch_clause name: (_) @local)
(global_declaration (variable_name) @local)
(static_variable_declaration name: (_) @local)

(array_creation_expression (array_element_initializer . [(string) (integer)] @unique.key . "=>")) @within
(switch_block (case_statement value: (_) @unique.case)) @within
