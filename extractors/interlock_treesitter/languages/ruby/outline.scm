(class name: [(constant) @name (scope_resolution scope: (_)? @owner name: (_) @name)]) @definition.class @repeatable
(module name: [(constant) @name (scope_resolution scope: (_)? @owner name: (_) @name)]) @definition.module @repeatable
(class superclass: (superclass (_) @base)) @derived
(_
  body: (body_statement (call !receiver method: (identifier) @_mixin arguments: (argument_list (_) @base)))
  (#any-of? @_mixin "include" "extend" "prepend")) @derived
(method name: (_) @name @callable parameters: (_)? @parameters) @definition.method
(singleton_method name: (_) @name @callable parameters: (_)? @parameters) @definition.method @static
(assignment left: (constant) @name) @definition.constant
((call !receiver method: (identifier) @_declares arguments: (argument_list (simple_symbol) @name)) @definition.field @repeatable
  (#any-of? @_declares "attr_reader" "attr_writer" "attr_accessor"))
((call !receiver method: (identifier) @_declares arguments: (argument_list . (simple_symbol) @name)) @definition.field @repeatable
  (#any-of? @_declares "alias_method" "define_method"))
(alias name: (_) @name) @definition.field @repeatable
((call method: (identifier) @_access arguments: (argument_list (method) @private)) (#eq? @_access "private"))
((body_statement (identifier) @private_from) (#eq? @private_from "private"))
((body_statement (identifier) @public_from) (#any-of? @public_from "public" "protected"))

(method_parameters [(identifier) @name (destructured_parameter)] @parameter.plain)
(optional_parameter name: (_) @name) @parameter.plain @optional
(keyword_parameter name: (_) @name) @parameter.keyword
(keyword_parameter value: (_)) @optional
[(splat_parameter) (forward_parameter)] @parameter.rest
(hash_splat_parameter) @parameter.keywords

((call !receiver method: (identifier) @_require arguments: (argument_list . (string) @module)) @import
  (#any-of? @_require "require" "require_relative"))
