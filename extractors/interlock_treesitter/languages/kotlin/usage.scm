(identifier) @reference
(navigation_expression . (_) @receiver (identifier) @member .)
(user_type (identifier) @receiver . "." . (identifier) @member)
(package_header (qualified_identifier (identifier) @ignore))

(call_expression . [(identifier) @callee (navigation_expression (identifier) @callee .)] (value_arguments) @arguments)
(constructor_invocation (user_type . (identifier) @callee) (value_arguments) @arguments)
; A lambda after the brackets fills the last parameter.
(call_expression
  . (call_expression . [(identifier) @trailed (navigation_expression (identifier) @trailed .)])
  (annotated_lambda))
(value_argument . (identifier) @name @ignore . "=") @argument.keyword
(value_argument . (spread_expression)) @argument.spread

[(function_declaration) (secondary_constructor) (anonymous_initializer) (lambda_literal) (anonymous_function)
 (getter) (setter) (class_declaration)] @function
(parameter . (identifier) @local)
(parameter . (identifier) @local . (user_type) @type)
(class_parameter (identifier) @local . ":")
(variable_declaration . (identifier) @local)
(variable_declaration . (identifier) @local . (user_type) @type)
(type_parameter (identifier) @local)
(catch_block (identifier) @local)

(block (property_declaration (variable_declaration . (identifier) @unique.variable))) @within
