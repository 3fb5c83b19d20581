- word: "=1+1"
  "a_long_name,_why?": |-
    One
    =1+1
- word: "+1"
  "a_long_name,_why?": |-
    One
    +1
- word: "-7"
  "a_long_name,_why?": |-
    One
    -7
- word: "@SUM(A1)"
  "a_long_name,_why?": |-
    One
    @SUM(A1)
- word: " =1"
  "a_long_name,_why?": |-
    One
     =1
- word: "\t=1"
  "a_long_name,_why?": "One\n\t=1"
- word: "\r=1"
  "a_long_name,_why?": "One\n\r=1"
- word: "＝1"
  "a_long_name,_why?": |-
    One
    ＝1
- word: "=A1&\"it's\""
  "a_long_name,_why?": |-
    One
    =A1&"it's"
- word: "'=1"
  "a_long_name,_why?": |-
    One
    '=1
- word: "'"
  "a_long_name,_why?": |-
    One
    '
- word: "''"
  "a_long_name,_why?": |-
    One
    ''
- word: "'+' adds"
  "a_long_name,_why?": |-
    One
    '+' adds
- word: "007"
  "a_long_name,_why?": |-
    One
    007
- word: "no"
  "a_long_name,_why?": |-
    One
    no
- word: "null"
  "a_long_name,_why?": |-
    One
    null
- word: "#N/A"
  "a_long_name,_why?": |-
    One
    #N/A
- word: "_x0041_"
  "a_long_name,_why?": |-
    One
    _x0041_
- word: "a\r\nb"
  "a_long_name,_why?": "One\na\r\nb"
