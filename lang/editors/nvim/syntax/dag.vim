" Names get their colours from the language server.
if exists("b:current_syntax")
  finish
endif

syntax match dagKeyword /\v(^|[{;])@1<=\s*\zs(dag|type|param|define|let|asset|pool|import|test|for|defaults|return|mock|real|fail|assert)\ze\s+[^ =<>]/
syntax keyword dagKeyword if else as each where in and or not
syntax keyword dagConstant true false nil
syntax match dagDecorator /\v\@(task|group)(\.\w+)?/
syntax match dagNumber /\v<\d\w*(\.\d\w*)?/
syntax match dagArrow />>\|<<\|->/
syntax match dagComment +//.*+ contains=@Spell

syntax region dagHole matchgroup=dagBraces start=/{{{\@!/ end=/}}/ oneline contained contains=dagString,dagNumber,dagConstant
syntax region dagString start=/"/ skip=/\\./ end=/"/ oneline contains=dagHole
syntax region dagString start=/'/ skip=/\\./ end=/'/ oneline
syntax region dagString start=/\z(```\+\)/ end=/^\s*\z1`\@!/ keepend contains=dagHole

for [s:key, s:file, s:holes] in [["bash", "sh", ",dagHole"], ["python", "python", ""], ["sql", "sql", ",dagHole"]]
  execute "syntax include @dag_" . s:key "syntax/" . s:file . ".vim"
  unlet! b:current_syntax
  execute 'syntax region dagCode matchgroup=dagString start=/\%(\<' . s:key . '\s*=\s*\)\@40<=\z(```\+\).*/ end=/^\s*\z1`\@!/ keepend'
        \ "contains=@dag_" . s:key . s:holes
endfor
syntax case match
syntax iskeyword clear
syntax sync clear
syntax sync fromstart

highlight default link dagKeyword Keyword
highlight default link dagDecorator Keyword
highlight default link dagConstant Constant
highlight default link dagNumber Number
highlight default link dagArrow Operator
highlight default link dagComment Comment
highlight default link dagString String
highlight default link dagBraces Special
highlight default link dagHole Identifier

let b:current_syntax = "dag"
