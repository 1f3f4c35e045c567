select * from t where day = {{ dss }} -- expect unknown-name "did you mean `ds`"
