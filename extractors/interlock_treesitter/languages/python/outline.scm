(class_definition name: (_) @name) @definition.class
(class_definition superclasses: (argument_list [(identifier) (attribute) (subscript) (call)] @base)) @derived
(function_definition name: (_) @name parameters: (_) @parameters return_type: (_)? @returns) @definition.function

(module (expression_statement (assignment left: (identifier) @name) @definition.variable))
(class_definition body: (block (expression_statement (assignment left: (identifier) @name) @definition.field)))
(type_alias_statement left: (type [(identifier) @name (generic_type (identifier) @name)])) @definition.type

(parameters (identifier) @name @parameter.receiver (#any-of? @name "self" "cls"))
(parameters (typed_parameter . (identifier) @name) @parameter.receiver (#any-of? @name "self" "cls"))
(parameters (identifier) @name @parameter.plain)
(parameters (typed_parameter . (identifier) @name) @parameter.plain)
(parameters [(default_parameter name: (_) @name) (typed_default_parameter name: (_) @name)] @parameter.plain @optional)
(parameters [(list_splat_pattern (_) @name) (typed_parameter (list_splat_pattern (_) @name))] @parameter.rest @ends_positional)
(parameters [(dictionary_splat_pattern (_) @name) (typed_parameter (dictionary_splat_pattern (_) @name))] @parameter.keywords)
(parameters (keyword_separator) @parameter.marker @ends_positional)

(import_statement name: [(dotted_name) @module (aliased_import name: (_) @module alias: (_) @alias)]) @import
(import_from_statement
  module_name: (_) @module
  name: [(dotted_name) @name (aliased_import name: (_) @name alias: (_) @alias)]) @import
(import_from_statement module_name: (_) @module (wildcard_import) @all) @import

; A data class with no base is built from its own fields.
(decorated_definition
  (decorator) @_decorator
  definition: (class_definition name: (_) @name !superclasses body: (_) @fields) @definition.class
  (#match? @_decorator "^@([a-z]+\\.)?(dataclass|define|frozen)\\b"))
(class_definition
  body: (block (expression_statement (assignment left: (identifier) @name type: (_) @_type) @parameter.plain)) @list
  (#not-match? @_type "ClassVar|KW_ONLY"))
(class_definition body: (block (expression_statement (assignment type: (_) right: (_)) @optional)))
