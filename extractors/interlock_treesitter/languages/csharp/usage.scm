(identifier) @reference
(member_access_expression expression: _ @receiver name: [(identifier) @member (generic_name (identifier) @member)])
(qualified_name qualifier: (_) @receiver name: (identifier) @member)
(member_binding_expression name: (identifier) @member) @receiver
(initializer_expression (assignment_expression left: (identifier) @member)) @receiver

(invocation_expression
  function: [(identifier) @callee (member_access_expression name: (identifier) @callee)]
  arguments: (_) @arguments)
(object_creation_expression type: (identifier) @callee arguments: (_) @arguments)
(argument name: (_) @name @ignore) @argument.keyword

[(method_declaration) (constructor_declaration) (local_function_statement) (lambda_expression) (accessor_declaration)] @function
(parameter name: (_) @local)
(parameter type: (identifier) @type name: (_) @local)
(parameter_list name: (_) @local)
(implicit_parameter) @local
(type_parameter name: (_) @local)
(variable_declarator name: (_) @local)
(variable_declarator name: (_) @local (object_creation_expression type: (identifier) @type))
(foreach_statement left: (identifier) @local)
(catch_declaration name: (_) @local)
(declaration_expression name: (_) @local)
(declaration_pattern name: (_) @local)
(parenthesized_variable_designation name: (identifier) @local)

(block (local_declaration_statement (variable_declaration (variable_declarator name: (_) @unique.variable)))) @within
